/* Data-parallel training of a linear classifier.
 *
 *     mpirun -n 3 build/examples/train_mpi [PIPELINE [name=value ...]]
 *
 * The pipeline has `partition`, and gives batches of a float32 `image` and a `label`. Feedline is
 * given MPI's own ranks, which are right under any launcher. Every rank takes the same number of
 * steps, so each step can end in a reduction, and the last ones are weighted rightly though their
 * batches differ in size. The default is examples/pipelines/mnist.yaml. */
#include <feedline/feedline.h>
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>

enum {
    MAX_FEATURES = 4096,
    CLASSES = 10,
    EPOCHS = 3,
};

#define LEARNING_RATE 0.01

/* What the ranks add up at each step. */
typedef struct sums {
    double loss, samples;
    double gradient[MAX_FEATURES][CLASSES];
} sums;

static double weights[MAX_FEATURES][CLASSES];
static sums step;

static void add_sample(const float *features, int64_t count, int64_t label)
{
    double odds[CLASSES] = {0}, total = 0;
    for (int k = 0; k < CLASSES; k++) {
        for (int64_t i = 0; i < count; i++)
            odds[k] += weights[i][k] * features[i];
        total += odds[k] = exp(odds[k]);
    }
    for (int k = 0; k < CLASSES; k++) {
        for (int64_t i = 0; i < count; i++)
            step.gradient[i][k] += (odds[k] / total - (k == label)) * features[i];
        step.loss -= k == label ? log(odds[k] / total) : 0;
    }
    step.samples++;
}

static void learn(const fdl_batch *batch, int64_t features)
{
    const float *images = fdl_batch_column(batch, "image")->data;
    const fdl_tensor *labels = fdl_batch_column(batch, "label");
    memset(&step, 0, sizeof step);
    for (int64_t row = 0; row < fdl_batch_size(batch); row++)
        add_sample(images + row * features, features, (int64_t)fdl_tensor_number(labels, row));

    MPI_Allreduce(MPI_IN_PLACE, &step, 2 + (int)features * CLASSES, MPI_DOUBLE, MPI_SUM,
                  MPI_COMM_WORLD);
    const double rate = LEARNING_RATE / (double)fdl_batch_combined_size(batch);
    for (int64_t i = 0; i < features * CLASSES; i++)
        weights[i / CLASSES][i % CLASSES] -= rate * step.gradient[i / CLASSES][i % CLASSES];
}

static fdl_status train(fdl_iterator *iterator, bool prints, fdl_error *error)
{
    const fdl_column *image = fdl_iterator_column(iterator, "image");
    int64_t features =
        image && image->dtype == FDL_FLOAT32 && fdl_iterator_column(iterator, "label");
    for (int i = 1; features > 0 && i < image->ndim; i++)
        features *= image->shape[i];
    if (features < 1 || features > MAX_FEATURES)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "it needs labels, and small float32 images of one shape");

    const int64_t steps = fdl_iterator_length(iterator);
    if (steps < 0)
        return fdl_fail(error, FDL_ERROR_USAGE, "it needs epochs of a known length");
    for (int epoch = 0; epoch < EPOCHS; epoch++) {
        double loss = 0, samples = 0;
        for (int64_t i = 0; i < steps; i++) {
            fdl_batch *batch;
            FDL_TRY(fdl_iterator_next(iterator, &batch, error));
            learn(batch, features);
            fdl_batch_release(batch);
            loss += step.loss;
            samples += step.samples;
        }
        if (prints)
            printf("epoch %d: %ld steps, %.0f samples, loss %.6f\n", epoch, steps, samples,
                   loss / samples);
    }
    return FDL_OK;
}

int main(int argc, char **argv)
{
    int threading;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &threading);
    fdl_options options = {.size = sizeof options, .epochs = EPOCHS};
    MPI_Comm_rank(MPI_COMM_WORLD, &options.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &options.world);
    MPI_Comm host; /* the ranks that share this host's CPUs and memory */
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_rank(host, &options.local_rank);
    MPI_Comm_size(host, &options.local_world);
    MPI_Comm_free(&host);

    fdl_pipeline *pipeline = fdl_pipeline_new();
    fdl_pipeline_load(pipeline, argc > 1 ? argv[1] : "examples/pipelines/mnist.yaml");
    for (int i = 2; i < argc; i++) {
        const char *name = strsep(&argv[i], "=");
        fdl_pipeline_define(pipeline, name, argv[i] ? argv[i] : "");
    }
    fdl_iterator *iterator;
    fdl_error error;
    if (fdl_iterator_open(pipeline, &options, &iterator, &error) != FDL_OK ||
        train(iterator, options.rank == 0, &error) != FDL_OK) {
        fprintf(stderr, "rank %d: %s\n", options.rank, error.message);
        MPI_Abort(MPI_COMM_WORLD, 1); /* or the others would wait for this rank */
    }
    fdl_iterator_close(iterator);
    fdl_pipeline_free(pipeline);
    MPI_Finalize();
}
