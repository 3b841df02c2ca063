/* Random chains of shard operators against a model on plain arrays.
 *
 * The model cannot know a random order. So a chain grows one operator at a time, and each new one
 * is held to what the chain before it delivered. Ranks and batches are then modelled exactly. */
#include <math.h>

#include "core/base.h"
#include "core/text.h"
#include "support/generate.h"
#include "support/history.h"
#include "support/operators.h"
#include "support/sources.h"

enum {
    EPOCHS = 2,
    MAX_IDS = 64,
};

static fdl_text chain; /* the one being checked */

#define EXPECT(holds) ((holds) ? (void)0 : ck_abort_msg("%s: %s", chain.chars, #holds))

/* One epoch's samples. */
typedef struct array {
    const seen *at;
    int64_t count;
} array;

typedef struct tally {
    int of_id[MAX_IDS], of_class[CLASS_COUNT];
} tally;

static array epoch_of(const history *run, int64_t epoch)
{
    return (array){run->samples + epoch * run->length, run->length};
}

static tally tally_of(array samples)
{
    tally counts = {0};
    for (int64_t i = 0; i < samples.count; i++) {
        counts.of_id[samples.at[i].id]++;
        counts.of_class[label_of(samples.at[i].id)]++;
    }
    return counts;
}

/* NULL if it is refused. */
static const history *try_chain(const char *tail, fdl_options options)
{
    fdl_pipeline *pipeline = test_pipeline("[%s%s]", chain.chars, tail);
    options.workers = FDL_INLINE;
    const history *run = history_of(pipeline, options, INT64_MAX);
    fdl_pipeline_free(pipeline);
    if (!run->first_state && run->status == FDL_ERROR_USAGE)
        return NULL;
    EXPECT(run->status == FDL_END || !run->first_state);
    EXPECT(run->step_count == options.epochs * run->length);
    return run->first_state ? run : NULL;
}

typedef enum choice {
    SHUFFLE,
    STRETCH,
    INDICES,
    TAKE,
    SKIP,
    REPEAT,
    DRAWS,
    WEIGHTED,
    VALUES,
    PER_CLASS,
    BALANCE,
    SPLIT,
    CHOICE_COUNT
} choice;

typedef struct link {
    choice kind;
    int64_t a, b;
} link;

static fdl_text spell_link(link added, const char *part)
{
    static const char *const modes[] = {"global", "files", "infile", "window"};
    static const char *const splits[] = {"", ", stratify: label", ", group: patient"};
    const int64_t a = added.a, b = added.b;
    fdl_text text;
    switch (added.kind) {
    case SHUFFLE:
        fdl_text_set(&text, ", shuffle: {mode: %s, window: %ld, reshuffle: %s}", modes[a % 4], b,
                     b % 3 ? "true" : "false");
        break;
    case STRETCH:
        fdl_text_set(&text, ", sample: {start: %ld, count: %ld, varying: true}", a, b);
        break;
    case INDICES:
        fdl_text_set(&text, ", sample: {indices: [%ld, 0, %ld], varying: true}", a, b);
        break;
    case TAKE:
        fdl_text_set(&text, ", take: {count: %ld}", 2 * b);
        break;
    case SKIP:
        fdl_text_set(&text, ", skip: {count: %ld, varying: true}", a);
        break;
    case REPEAT:
        fdl_text_set(&text, ", repeat: {count: 2}");
        break;
    case DRAWS:
        fdl_text_set(&text, ", sample: {count: %ld, replacement: true}", 3 * b);
        break;
    case WEIGHTED:
        fdl_text_set(&text, ", sample: {count: %ld, weights: weight}", 3 * b);
        break;
    case VALUES:
        fdl_text_set(&text, ", category: {values: [ant, %ld]}", a % CLASS_COUNT);
        break;
    case PER_CLASS:
        fdl_text_set(&text, ", category: {per_class: %ld}", b);
        break;
    case BALANCE:
        fdl_text_set(&text, ", category: {balance: true}");
        break;
    default:
        fdl_text_set(&text, ", split: {parts: {a: 0.7, b: 0.3}, part: %s%s}", part, splits[a % 3]);
    }
    return text;
}

/* For the operators that go by position alone: where output `i` comes from. */
static int64_t model_position(link added, int64_t i)
{
    const int64_t indices[] = {added.a, 0, added.b};
    return added.kind == INDICES                         ? indices[i]
           : added.kind == STRETCH || added.kind == SKIP ? added.a + i
                                                         : i;
}

static int64_t model_count(link added, array in)
{
    const tally had = tally_of(in);
    int64_t classes = 0;
    for (int label = 0; label < CLASS_COUNT; label++)
        classes += had.of_class[label] > 0;
    const int64_t other = added.a % CLASS_COUNT;
    const int64_t counts[CHOICE_COUNT] = {
        [SHUFFLE] = in.count,
        [STRETCH] = added.b,
        [INDICES] = 3,
        [TAKE] = FDL_MIN(2 * added.b, in.count),
        [SKIP] = in.count - added.a,
        [REPEAT] = 2 * in.count,
        [DRAWS] = 3 * added.b,
        [WEIGHTED] = 3 * added.b,
        [VALUES] = had.of_class[0] + (other ? had.of_class[other] : 0),
        [PER_CLASS] = classes * added.b,
        [BALANCE] = in.count,
    };
    return counts[added.kind];
}

static void check_classes(link added, array in, array out)
{
    const tally had = tally_of(in), has = tally_of(out);
    const int64_t classes = model_count((link){PER_CLASS, 0, 1}, in);
    for (int label = 0; label < CLASS_COUNT; label++) {
        if (had.of_class[label] > 0)
            EXPECT(fabs(has.of_class[label] - (double)out.count / (double)classes) < 1);
    }
    for (int64_t i = 0; added.kind == PER_CLASS && i < out.count; i += classes) {
        const tally round = tally_of((array){out.at + i, classes});
        for (int label = 0; label < CLASS_COUNT; label++)
            EXPECT(round.of_class[label] == (had.of_class[label] > 0));
    }
    /* No record comes again before all of its class have come. */
    for (int id = 0; id < MAX_IDS; id++) {
        const int label = (int)label_of(id);
        if (had.of_id[id] > 0)
            EXPECT(has.of_id[id] <=
                   had.of_id[id] * FDL_DIVIDE_UP(has.of_class[label], had.of_class[label]));
    }
}

static void check_epoch(link added, array in, array out)
{
    const tally had = tally_of(in), has = tally_of(out);
    EXPECT(out.count == model_count(added, in));
    for (int64_t i = 0; added.kind >= STRETCH && added.kind <= REPEAT && i < out.count; i++)
        EXPECT(out.at[i].id == in.at[model_position(added, i)].id);
    for (int id = 0; added.kind != REPEAT && id < MAX_IDS; id++) {
        const bool listed = label_of(id) == 0 || label_of(id) == added.a % CLASS_COUNT;
        EXPECT(has.of_id[id] == 0 || had.of_id[id] > 0);
        EXPECT(added.kind != SHUFFLE || has.of_id[id] == had.of_id[id]);
        EXPECT(added.kind != VALUES || has.of_id[id] == listed * had.of_id[id]);
        EXPECT(added.kind != WEIGHTED || has.of_id[id] == 0 || weight_of(id) > 0);
    }
    if (added.kind == PER_CLASS || added.kind == BALANCE)
        check_classes(added, in, out);
}

/* The other part is taken with another seed, and from another epoch. */
static void check_split(link added, array in, array out)
{
    const history *rest =
        try_chain(spell_link(added, "b").chars, (fdl_options){.seed = 77, .epochs = 3});
    const tally had = tally_of(in), has = tally_of(out),
                other = rest ? tally_of(epoch_of(rest, 2)) : (tally){0};
    for (int id = 0; id < MAX_IDS; id++) {
        EXPECT(had.of_id[id] <= 1 && has.of_id[id] + other.of_id[id] == had.of_id[id]);
        for (int mate = id - id % PATIENT_SIZE; added.a % 3 == 2 && mate < id; mate++)
            EXPECT(has.of_id[id] + other.of_id[mate] < 2 && has.of_id[mate] + other.of_id[id] < 2);
    }
    EXPECT(added.a % 3 != 0 || fabs((double)out.count - 0.7 * (double)in.count) < 0.51);
    for (int label = 0; added.a % 3 == 1 && label < CLASS_COUNT; label++)
        EXPECT(fabs(has.of_class[label] - 0.7 * had.of_class[label]) < 1);
}

static bool extend_chain(link added)
{
    const int64_t passes = added.kind == REPEAT ? 2 : 1;
    const history *before = try_chain("", (fdl_options){.epochs = EPOCHS * passes});
    const history *after = try_chain(spell_link(added, "a").chars, (fdl_options){.epochs = EPOCHS});
    for (int64_t epoch = 0; after && epoch < EPOCHS; epoch++)
        (added.kind == SPLIT ? check_split : check_epoch)(added, epoch_of(before, epoch * passes),
                                                          epoch_of(after, epoch));
    if (after)
        fdl_text_append(&chain, "%s", spell_link(added, "a").chars);
    return after;
}

typedef struct dealing {
    int world, size;
    bool block, drop_last;
    enum {
        EXACT,
        DROP,
        WRAP,
        PAD
    } remainder;
} dealing;

static int64_t share_of(const dealing *how, int64_t count, int rank)
{
    const int64_t longer = how->remainder == EXACT  ? count % how->world
                           : how->remainder == DROP ? 0
                           : count % how->world     ? how->world
                                                    : 0;
    return count / how->world + (rank < longer);
}

/* 0 where it must be refused. */
static int64_t model_steps(const dealing *how, int64_t count)
{
    const int64_t most = share_of(how, count, 0), least = share_of(how, count, how->world - 1);
    const int64_t steps = how->drop_last ? least / how->size : FDL_DIVIDE_UP(most, how->size);
    return least >= steps ? steps : 0;
}

static void check_rank(const dealing *how, int rank, const history *run, array all, int64_t epoch,
                       int64_t *combined)
{
    int64_t position = how->block ? 0 : rank, left = share_of(how, all.count, rank);
    for (int before = 0; how->block && before < rank; before++)
        position += share_of(how, all.count, before);
    for (int64_t number = 0; number < run->length; number++) {
        const step *got = &run->steps[epoch * run->length + number];
        EXPECT(got->epoch == epoch && got->number == number);
        EXPECT(got->size == FDL_MIN(how->size, left - (run->length - 1 - number)));
        for (const seen *sample = run->samples + got->first;
             sample < run->samples + got->first + got->size; sample++) {
            EXPECT(sample->id == all.at[position % all.count].id);
            EXPECT((sample->draw == all.at[position % all.count].draw) == (position < all.count));
            EXPECT(sample->valid == (how->remainder == PAD ? position < all.count : -1));
            position += how->block ? 1 : how->world;
        }
        left -= got->size;
        combined[number] += got->size;
    }
    EXPECT(left == 0 || how->drop_last);
}

static bool check_ranks(const dealing *how)
{
    static const char *const remainders[] = {"exact", "drop", "wrap", "pad"};
    const history *whole = try_chain(", draw", (fdl_options){.epochs = EPOCHS}), *runs[8];
    fdl_text_append(
        &chain,
        ", partition: {layout: %s, remainder: %s}, draw, pad_batch: {size: %d, drop_last: %s}",
        how->block ? "block" : "strided", remainders[how->remainder], how->size,
        how->drop_last ? "true" : "false");
    const int64_t steps = model_steps(how, whole->length);
    for (int rank = 0; rank < how->world; rank++) {
        runs[rank] =
            try_chain("", (fdl_options){.epochs = EPOCHS, .rank = rank, .world = how->world});
        EXPECT((runs[rank] ? runs[rank]->length : 0) == steps);
    }
    for (int64_t epoch = 0; steps > 0 && epoch < EPOCHS; epoch++) {
        int64_t combined[1024] = {0};
        for (int rank = 0; rank < how->world; rank++)
            check_rank(how, rank, runs[rank], epoch_of(whole, epoch), epoch, combined);
        for (int rank = 0; rank < how->world; rank++) {
            for (int64_t i = 0; i < steps; i++)
                EXPECT(runs[rank]->steps[epoch * steps + i].combined == combined[i]);
        }
    }
    return steps > 0;
}

START_TEST(chains_agree_with_the_model)
{
    const int rounds = SANITIZED ? 150 : 1500;
    int accepted[CHOICE_COUNT] = {0}, dealt = 0;
    for (int round = 0; round < rounds; round++) {
        chain = random_source(0, "");
        for (int64_t links = random_between(0, 4); links > 0; links--) {
            link added = {(choice)random_between(0, CHOICE_COUNT + 2)};
            added.kind = added.kind < CHOICE_COUNT ? added.kind : SHUFFLE;
            added.a = random_between(0, 5);
            added.b = random_between(1, 7);
            accepted[added.kind] += extend_chain(added);
        }
        const int64_t bits = random_between(0, 31);
        dealing how = {.block = bits & 1, .drop_last = (bits & 6) == 0, .remainder = bits >> 3};
        how.world = (int)random_between(1, 8);
        how.size = (int)random_between(1, 6);
        dealt += check_ranks(&how);
        forget_histories();
    }
    for (int kind = 0; kind < CHOICE_COUNT; kind++)
        ck_assert_int_gt(accepted[kind], rounds / 30);
    ck_assert_int_gt(dealt, rounds / 2);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, chains_agree_with_the_model);
}
