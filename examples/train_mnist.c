/* Trains a network with one hidden layer on Fashion-MNIST.
 *
 *     build/examples/train_mnist [EPOCHS [DATA]]
 *
 * Run it from the repository's folder. DATA holds the four .gz files, and is by default the folder
 * that scripts/demo prepares. */
#include <feedline/feedline.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    PIXELS = 28 * 28,
    HIDDEN = 128,
    CLASSES = 10,
};

#define LEARNING_RATE 0.05F
#define MOMENTUM 0.9F

/* Each layer's last row is its bias. */
typedef struct network {
    float hidden[PIXELS + 1][HIDDEN];
    float output[HIDDEN + 1][CLASSES];
} network;

typedef struct activations {
    float hidden[HIDDEN];
    float probabilities[CLASSES];
} activations;

static network weights, velocity, gradient;

static void add_scaled(float *restrict to, const float *restrict from, float factor, int count)
{
    for (int i = 0; i < count; i++)
        to[i] += factor * from[i];
}

static void initialise(void)
{
    for (int j = 0; j < HIDDEN; j++) {
        for (int i = 0; i < PIXELS; i++)
            weights.hidden[i][j] = (float)((2 * drand48() - 1) / sqrt(PIXELS));
        for (int k = 0; k < CLASSES; k++)
            weights.output[j][k] = (float)((2 * drand48() - 1) / sqrt(HIDDEN));
    }
}

/* Returns the likeliest class. */
static int forward(const float *pixels, activations *seen)
{
    float *scores = seen->probabilities;
    memcpy(seen->hidden, weights.hidden[PIXELS], sizeof seen->hidden);
    memcpy(scores, weights.output[HIDDEN], sizeof seen->probabilities);
    for (int i = 0; i < PIXELS; i++)
        add_scaled(seen->hidden, weights.hidden[i], pixels[i], HIDDEN);
    for (int j = 0; j < HIDDEN; j++) {
        seen->hidden[j] = fmaxf(seen->hidden[j], 0);
        add_scaled(scores, weights.output[j], seen->hidden[j], CLASSES);
    }

    int best = 0;
    for (int k = 1; k < CLASSES; k++)
        best = scores[k] > scores[best] ? k : best;
    const float highest = scores[best];
    float sum = 0;
    for (int k = 0; k < CLASSES; k++)
        sum += scores[k] = expf(scores[k] - highest);
    for (int k = 0; k < CLASSES; k++)
        scores[k] /= sum;
    return best;
}

/* Adds one sample's gradient of the cross-entropy. */
static void backward(const float *pixels, int64_t label, const activations *seen)
{
    float output_error[CLASSES], hidden_error[HIDDEN] = {0};
    for (int k = 0; k < CLASSES; k++)
        output_error[k] = seen->probabilities[k] - (float)(k == label);
    for (int j = 0; j < HIDDEN; j++) {
        add_scaled(gradient.output[j], output_error, seen->hidden[j], CLASSES);
        for (int k = 0; k < CLASSES && seen->hidden[j] > 0; k++)
            hidden_error[j] += weights.output[j][k] * output_error[k];
    }
    for (int i = 0; i < PIXELS; i++)
        add_scaled(gradient.hidden[i], hidden_error, pixels[i], HIDDEN);
    add_scaled(gradient.output[HIDDEN], output_error, 1, CLASSES);
    add_scaled(gradient.hidden[PIXELS], hidden_error, 1, HIDDEN);
}

static void descend(float rate, int64_t samples)
{
    float *w = (float *)&weights, *v = (float *)&velocity, *g = (float *)&gradient;
    for (size_t i = 0; i < sizeof(network) / sizeof(float); i++) {
        /* The offset keeps an idle weight's velocity from decaying into slow subnormals. */
        v[i] = MOMENTUM * v[i] + g[i] / (float)samples + 1e-20F;
        w[i] -= rate * v[i];
        g[i] = 0;
    }
}

/* Learns from a batch unless `rate` is 0. Returns how many of its samples it got right. */
static int64_t step(const fdl_batch *batch, float rate)
{
    const float(*images)[PIXELS] = fdl_batch_column(batch, "image")->data;
    const int64_t *labels = fdl_batch_column(batch, "label")->data;
    int64_t right = 0;
    for (int64_t row = 0; row < fdl_batch_size(batch); row++) {
        activations seen;
        right += forward(images[row], &seen) == labels[row];
        if (rate > 0)
            backward(images[row], labels[row], &seen);
    }
    if (rate > 0)
        descend(rate, fdl_batch_size(batch));
    return right;
}

static fdl_status open_pipeline(const char *file, const char *data, int64_t epochs,
                                fdl_iterator **iterator, fdl_error *error)
{
    fdl_pipeline *pipeline = fdl_pipeline_new();
    fdl_pipeline_load(pipeline, file);
    if (data)
        fdl_pipeline_define(pipeline, "data", data);

    const fdl_options options = {.size = sizeof options, .epochs = epochs};
    const fdl_status status = fdl_iterator_open(pipeline, &options, iterator, error);
    fdl_pipeline_free(pipeline);
    return status;
}

/* Runs one epoch, while the learning rate falls from `from` to `to`. */
static fdl_status run_epoch(fdl_iterator *iterator, float from, float to, double *accuracy,
                            fdl_error *error)
{
    const int64_t steps = fdl_iterator_length(iterator);
    int64_t right = 0, total = 0;
    for (int64_t i = 0; i < steps; i++) {
        fdl_batch *batch;
        FDL_TRY(fdl_iterator_next(iterator, &batch, error));
        right += step(batch, from + (to - from) * (float)i / (float)steps);
        total += fdl_batch_size(batch);
        fdl_batch_release(batch);
    }
    *accuracy = 100 * (double)right / (double)total;
    return FDL_OK;
}

static fdl_status train(fdl_iterator *training, fdl_iterator *testing, int epochs, fdl_error *error)
{
    initialise();
    const float fall = LEARNING_RATE / (float)epochs;
    double trained = 0, tested = 0;
    for (int epoch = 0; epoch < epochs; epoch++) {
        const float rate = fall * (float)(epochs - epoch);
        FDL_TRY(run_epoch(training, rate, rate - fall, &trained, error));
        FDL_TRY(run_epoch(testing, 0, 0, &tested, error));
        printf("epoch %d of %d: %.2f%% on training, %.2f%% on test\n", epoch + 1, epochs, trained,
               tested);
        fflush(stdout);
    }
    printf("test accuracy: %.2f%%\n", tested);
    return FDL_OK;
}

int main(int argc, char **argv)
{
    const int epochs = argc > 1 ? atoi(argv[1]) : 8;
    const char *data = argc > 2 ? argv[2] : NULL;
    if (argc > 3 || epochs < 1) {
        fprintf(stderr, "usage: train_mnist [EPOCHS [DATA]]\n");
        return 2;
    }
    fdl_iterator *training = NULL, *testing = NULL;
    fdl_error error;
    fdl_status status =
        open_pipeline("examples/pipelines/mnist.yaml", data, epochs, &training, &error);
    if (status == FDL_OK)
        status =
            open_pipeline("examples/pipelines/mnist_test.yaml", data, epochs, &testing, &error);
    if (status == FDL_OK)
        status = train(training, testing, epochs, &error);
    if (status != FDL_OK)
        fprintf(stderr, "%s\n", error.message);
    fdl_iterator_close(training);
    fdl_iterator_close(testing);
    return status != FDL_OK;
}
