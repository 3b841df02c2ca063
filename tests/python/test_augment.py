"""Augmentation against torchvision, within the tolerances that docs/augment.md states."""

import feedline
import numpy as np
import pytest
import torch
from PIL import Image
from torchvision import tv_tensors
from torchvision.transforms import InterpolationMode, v2
from torchvision.transforms.v2 import functional as F

NEAREST, BILINEAR = InterpolationMode.NEAREST, InterpolationMode.BILINEAR
HEIGHT, WIDTH = 61, 83
FILL = [124, 116, 104]


def picture(channels=3, seed=0):
    """Smooth on the left and noise on the right. The first channel has half the levels."""
    rng = np.random.default_rng(seed)
    coarse = Image.fromarray(rng.integers(0, 256, (6, 8, 3), np.uint8))
    pixels = np.array(coarse.resize((WIDTH, HEIGHT), Image.Resampling.BICUBIC))
    pixels[:, 50:] = rng.integers(0, 256, pixels[:, 50:].shape)
    pixels[..., 0] = 30 + pixels[..., 0] // 2
    return np.ascontiguousarray(pixels[..., :channels])


def copies(count=1, **columns):
    return feedline.arrays({name: np.stack([value] * count) for name, value in columns.items()})


def results(pipeline, column="image"):
    return np.stack([value for (value,) in pipeline.loader(column)])


def chw(pixels):
    return torch.from_numpy(pixels).permute(2, 0, 1)


def errors(ours, theirs):
    assert chw(ours).shape == theirs.shape
    return (chw(ours).double() - theirs.double()).abs().amax(0).numpy()


def assert_alike(ours, theirs):
    """Kolmogorov and Smirnov's test, which equal distributions fail once in 10,000 seeds."""
    ours, theirs = (np.sort(np.round(np.asarray(side, float), 4)) for side in (ours, theirs))
    places = np.concatenate([ours, theirs])
    below = [np.searchsorted(side, places, "right") / len(side) for side in (ours, theirs)]
    assert np.abs(below[0] - below[1]).max() < 2.23 * np.sqrt(1 / len(ours) + 1 / len(theirs))


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("name", ["brightness", "contrast", "saturation", "hue"])
def test_each_part_of_the_jitter_is_within_a_level(name, channels):
    pixels = picture(channels)
    for amount in [-0.5, -0.07, 0.001, 0.2, 0.5] if name == "hue" else [0.0, 0.3, 0.97, 1.4, 2.0]:
        (ours,) = results(copies(image=pixels).color_jitter(**{name: (amount, amount)}))
        assert errors(ours, getattr(F, f"adjust_{name}")(chw(pixels), amount)).max() <= 1


def test_the_jitter_draws_its_amounts_and_order_alike():
    pixels, amounts = picture()[:2, 60:62].copy(), (1.2, 0.8, 0.8, 0.2)
    ours = results(copies(1500, image=pixels).color_jitter(*amounts, p=0.8))
    jitter = v2.RandomApply([v2.ColorJitter(*amounts)], 0.8)
    theirs = np.stack([jitter(chw(pixels)).numpy() for _ in range(1500)])
    for channel in range(3):
        assert_alike(ours[:, 0, 0, channel], theirs[:, channel, 0, 0])


def test_a_tenth_turn_grey():
    pixels = picture()
    ours = results(copies(600, image=pixels).random_grayscale())
    changed = ours[(ours != pixels).any((1, 2, 3))]
    assert 35 < len(changed) < 85
    assert errors(changed[0], F.rgb_to_grayscale(chw(pixels), 3)).max() <= 1


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("size, sigma", [(1, 1), (3, 0.1), (5, 0.6), ((9, 3), 2), (23, 2), (41, 9)])
def test_the_blur_is_within_a_level(size, sigma, channels):
    pixels = picture(channels)
    (ours,) = results(copies(image=pixels).gaussian_blur(size, sigma))
    wrong = errors(ours, F.gaussian_blur(chw(pixels), size, sigma))
    assert wrong.max() <= 1 and wrong.mean() < 0.05


def test_a_blur_of_16_bits_is_within_a_level():
    pixels = picture().astype(np.uint16) * 257
    (ours,) = results(copies(image=pixels).gaussian_blur(23, 1.3))
    theirs = F.gaussian_blur(chw(pixels.astype(np.float64)), 23, 1.3).round()
    assert errors(ours, theirs).max() <= 1


def is_warped_alike(ours, warp, pixels, interpolation):
    """`warp` is torchvision's, of an image and a fill."""
    wrong = errors(ours, warp(chw(pixels), FILL[: pixels.shape[2]]))
    if interpolation == NEAREST:
        return (wrong > 0).mean() < 0.02
    cover = warp(torch.ones(1, HEIGHT, WIDTH), None)[0].numpy()
    return wrong[(cover < 1e-4) | (cover > 1 - 1e-4)].max() <= 1


POSES = [(0, 1, 0, 0), (17, 1, 0, 0), (-90, 1, 0, 0), (200, 0.61, 0, 0), (-33, 1.7, 21, -12)]


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("interpolation", [NEAREST, BILINEAR])
@pytest.mark.parametrize("angle, scale, shear_x, shear_y", POSES)
def test_an_affine_map_moves_pixels_alike(angle, scale, shear_x, shear_y, interpolation, channels):
    pixels = picture(channels)
    pipeline = copies(image=pixels).random_affine(
        (angle, angle),
        scale=(scale, scale),
        shear=(shear_x, shear_x, shear_y, shear_y),
        interpolation=interpolation.value,
        fill=FILL[:channels],
    )

    def warp(image, fill):
        return F.affine(image, angle, [0, 0], scale, [shear_x, shear_y], interpolation, fill)

    assert is_warped_alike(results(pipeline)[0], warp, pixels, interpolation)


def test_an_affine_map_is_drawn_alike():
    pixels, box = picture(1), np.array([[36, 27, 47, 33]], np.float32)
    ranges = {"degrees": 40, "translate": (0.2, 0.1), "scale": (0.5, 1.5), "shear": 20}
    ours = results(copies(1000, image=pixels, box=box).random_affine(**ranges, boxes="box"), "box")
    affine = v2.RandomAffine(**ranges)
    boxes = tv_tensors.BoundingBoxes(box, format="XYXY", canvas_size=(HEIGHT, WIDTH))
    theirs = np.stack([affine(boxes).numpy() for _ in range(1000)])
    for side in range(4):
        assert_alike(ours[:, 0, side], theirs[:, 0, side])


OPERATIONS = {
    "identity": ("Identity", 0),
    "shear_x": ("ShearX", None),
    "shear_y": ("ShearY", None),
    "translate_x": ("TranslateX", 0),
    "translate_y": ("TranslateY", 0),
    "rotate": ("Rotate", None),
    "brightness": ("Brightness", 1),
    "color": ("Color", 1),
    "contrast": ("Contrast", 1),
    "sharpness": ("Sharpness", 1),
    "posterize": ("Posterize", 0),
    "solarize": ("Solarize", 0),
    "autocontrast": ("AutoContrast", 1),
    "equalize": ("Equalize", 0),
}


def find_amount(ours, pixels, policy, operation, steps, interpolation):
    """The first step and sign at which torchvision's operation gives our result."""
    name, tolerance = OPERATIONS[operation]
    magnitudes, signed = policy._AUGMENTATION_SPACE[name]
    amounts = magnitudes(31, HEIGHT, WIDTH)
    for step in steps:
        for sign in (1, -1) if signed else (1,):
            amount = 0 if amounts is None else sign * float(amounts[step])

            def apply(image, fill, amount=amount):
                return policy._apply_image_or_video_transform(
                    image, name, amount, interpolation, {"others": fill}
                )

            if tolerance is None:
                alike = is_warped_alike(ours, apply, pixels, interpolation)
            else:
                alike = errors(ours, apply(chw(pixels), FILL[: pixels.shape[2]])).max() <= tolerance
            if alike:
                return step, sign
    pytest.fail(f"torchvision's {name} never gives this")


@pytest.mark.parametrize("channels, interpolation", [(3, BILINEAR), (1, NEAREST)])
@pytest.mark.parametrize("operation", OPERATIONS)
def test_each_operation_of_rand_augment(operation, channels, interpolation):
    pixels, policy = picture(channels), v2.RandAugment()
    options = {"interpolation": interpolation.value, "fill": FILL[:channels]}
    signs = set()
    for step in (0, 2, 9, 15, 22, 30):
        pipeline = copies(8, image=pixels).rand_augment(1, step, operations=operation, **options)
        for ours in np.unique(results(pipeline), axis=0):
            signs.add(find_amount(ours, pixels, policy, operation, [step], interpolation)[1])
    signed = policy._AUGMENTATION_SPACE[OPERATIONS[operation][0]][1]
    assert len(signs) == 2 or not signed or (operation, channels) == ("color", 1)


@pytest.mark.parametrize("operation", OPERATIONS)
def test_each_operation_of_trivial_augment(operation):
    pixels, policy = picture(), v2.TrivialAugmentWide()
    pipeline = copies(4, image=pixels).trivial_augment(
        operations=operation, interpolation="bilinear", fill=FILL
    )
    amounts = {
        find_amount(ours, pixels, policy, operation, range(31), BILINEAR)
        for ours in results(pipeline)
    }
    assert len(amounts) > 1 or operation in ("identity", "autocontrast", "equalize")


@pytest.mark.parametrize(
    "name, policy", [("rand_augment", v2.RandAugment), ("trivial_augment", v2.TrivialAugmentWide)]
)
def test_the_policies_draw_alike(name, policy):
    pixels, augment = picture()[:24, 38:62].copy(), policy()
    ours = results(getattr(copies(1500, image=pixels), name)())
    theirs = np.stack([augment(chw(pixels)).permute(1, 2, 0).numpy() for _ in range(1500)])
    assert_alike(*((np.abs(x - pixels.astype(int)) > 8).mean((1, 2, 3)) for x in (ours, theirs)))


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric"])
@pytest.mark.parametrize("padding", [[3], [0, 5], [1, 2, 40, 60]])
def test_padding_is_exact(padding, mode):
    pixels = picture()
    (ours,) = results(copies(image=pixels).pad(padding, mode=mode, fill=FILL))
    theirs = F.pad(chw(pixels), padding, FILL if mode == "constant" else None, mode)
    assert errors(ours, theirs).max() == 0


def rectangle_of(covered):
    rows, columns = np.flatnonzero(covered.any(1)), np.flatnonzero(covered.any(0))
    assert covered.sum() == len(rows) * len(columns)
    return (rows[0], columns[0], len(rows), len(columns)) if len(rows) else (0, 0, 0, 0)


def test_erasing_is_exact_and_drawn_alike():
    pixels = np.full((20, 30, 3), 255, np.uint8)
    ours = results(copies(1500, image=pixels).normalize().random_erase(value=[-1, -2, 0.5]))
    erase, white = v2.RandomErasing(), torch.ones(3, 20, 30)
    found = [rectangle_of(image[0] < 0) for image in ours]
    drawn = [rectangle_of(erase(white)[0].numpy() == 0) for _ in ours]
    for part in range(4):
        assert_alike([rect[part] for rect in found], [rect[part] for rect in drawn])
    value = torch.tensor([-1, -2, 0.5])[:, None, None]
    for image, rect in zip(ours[:50], found, strict=False):
        assert np.array_equal(image, F.erase(white, *rect, value))


@pytest.mark.parametrize("layout", ["chw", "hwc"])
def test_erasing_with_noise_is_standard_normal(layout):
    start = copies(20, image=np.full((60, 60, 3), 255, np.uint8)).normalize(0, 0.1, layout=layout)
    ours = results(start.random_erase(1, noise=True))
    noise = ours[ours < 9]
    assert len(noise) > 20000 and abs(np.corrcoef(noise[1:], noise[:-1])[0, 1]) < 0.03
    assert_alike(noise, torch.randn(100000))


def mixed(name, dtype, layout="chw", **params):
    """A batch before and after."""
    pixels, labels = np.stack([picture(seed=i) for i in range(5)]), np.arange(5)
    start = feedline.arrays({"image": pixels, "label": labels})
    start = (start if dtype == "uint8" else start.normalize(0.5, 0.2, dtype, layout)).batch(5)
    (before,) = start.loader("image", "label", to="torch")
    (after,) = getattr(start, name)(classes=7, **params).loader("image", "label", to="torch")
    return before, after


@pytest.mark.parametrize(
    "dtype, tolerance", [("float32", 1e-6), ("float16", 1e-3), ("bfloat16", 8e-3), ("uint8", 0.501)]
)
def test_mixup_is_rounded_once(dtype, tolerance):
    (images, labels), (ours, our_labels) = mixed("mixup", dtype, alpha=8)
    params = {"lam": float(our_labels[0, 0]), "labels": labels, "batch_size": 5}
    mixup = v2.MixUp(num_classes=7)
    assert 0.1 < params["lam"] < 0.9 and ours.dtype == images.dtype
    assert (ours.double() - mixup.transform(images.double(), params)).abs().max() <= tolerance
    assert (our_labels - mixup.transform(labels, params)).abs().max() < 1e-6


@pytest.mark.parametrize("layout", ["chw", "hwc"])
def test_cutmix_is_exact_and_smooths_as_the_loss_does(layout):
    (images, labels), (ours, our_labels) = mixed(
        "cutmix", "float32", layout, alpha=8, smoothing=0.1
    )
    if layout == "hwc":
        images, ours = images.permute(0, 3, 1, 2), ours.permute(0, 3, 1, 2)
    y, x, h, w = rectangle_of((ours != images).any(0).any(0).numpy())
    params = {"box": (x, y, x + w, y + h), "lam_adjusted": 1 - w * h / (WIDTH * HEIGHT)}
    params |= {"labels": labels, "batch_size": 5}
    cutmix, logits = v2.CutMix(num_classes=7), torch.randn(5, 7)
    assert w * h > 0 and torch.equal(ours, cutmix.transform(images, params))
    loss = torch.nn.functional.cross_entropy
    theirs = loss(logits, cutmix.transform(labels, params), label_smoothing=0.1)
    assert abs(loss(logits, our_labels) - theirs) < 1e-6


@pytest.mark.parametrize("alpha", [0.05, 0.8, 1.0, 20.0])
def test_the_shares_are_drawn_alike(alpha):
    count = 2000
    images = np.zeros((2 * count, 12, 16, 1), np.uint8)
    start = feedline.arrays({"image": images, "label": np.arange(2 * count) % 2}).batch(2)
    ours = results(start.mixup(alpha, classes=2), "label")[:, 0, 0]
    assert_alike(ours, np.random.default_rng(0).beta(alpha, alpha, count))
    ours = results(start.cutmix(alpha, classes=2), "label")[:, 0, 0]
    cutmix, batch = v2.CutMix(alpha=alpha), [torch.zeros(2, 1, 12, 16)]
    assert_alike(ours, [cutmix.make_params(batch)["lam_adjusted"] for _ in range(count)])


BOXES = np.array(
    [[5, 6, 30.5, 40], [0, 0, WIDTH, HEIGHT], [70, 50, 80, 60], [38, 20, 44, 31]], "f4"
)
MOVES = {
    "resize": ({"size": (90, 50)}, v2.Resize((90, 50))),
    "center_crop": ({"size": (70, 41)}, v2.CenterCrop((70, 41))),
    "random_flip": ({"p": 1}, v2.RandomHorizontalFlip(1)),
    "pad": ({"padding": [1, 2, 3, 4], "mask_fill": 255}, v2.Pad([1, 2, 3, 4], 255)),
    "random_affine": (
        {"degrees": (25, 25), "scale": (1.6, 1.6), "shear": (9, 9), "mask_fill": 255},
        v2.RandomAffine((25, 25), scale=(1.6, 1.6), shear=(9, 9), fill=255),
    ),
}


@pytest.mark.parametrize("name", MOVES)
def test_masks_boxes_and_their_labels_move_alike(name):
    params, move = MOVES[name]
    mask = picture(seed=1)[..., 1] // 16
    start = copies(image=picture(), mask=mask, boxes=BOXES, labels=np.arange(4))
    moved = getattr(start, name)(**params, masks="mask", boxes="boxes")
    (ours,) = moved.drop_empty_boxes("labels").loader()

    theirs = move(tv_tensors.Mask(mask))
    if name == "resize":
        theirs = F.resize_image(torch.from_numpy(mask)[None], [90, 50], "nearest-exact")[0]
    assert (ours["mask"] != theirs.numpy()).mean() <= (0.02 if name == "random_affine" else 0)
    boxes = tv_tensors.BoundingBoxes(BOXES, format="XYXY", canvas_size=(HEIGHT, WIDTH))
    theirs, kept = F.sanitize_bounding_boxes(F.clamp_bounding_boxes(move(boxes)))
    assert np.allclose(ours["boxes"], theirs, rtol=0, atol=1e-3)
    assert list(ours["labels"]) == list(np.flatnonzero(kept))
    assert kept.all() == (name not in ("center_crop", "random_affine"))
