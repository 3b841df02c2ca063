"""A loop that only takes batches, timed as `feedline run` is: from asking for the first."""

import argparse
import json
import time

import feedline


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pipeline")
    parser.add_argument("variables", nargs="*", metavar="name=value")
    parser.add_argument("--seconds", type=float, required=True)
    args = parser.parse_args()
    variables = dict(word.split("=", 1) for word in args.variables)
    loader = feedline.load(args.pipeline, **variables).loader("image", "label", to="torch")
    len(loader)

    samples, start = 0, time.perf_counter()
    while True:
        for images, _labels in loader:
            samples += images.shape[0]
            if (seconds := time.perf_counter() - start) >= args.seconds:
                print(json.dumps({"samples_per_second": samples / seconds}))
                return


if __name__ == "__main__":
    main()
