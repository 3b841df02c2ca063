#include "core/base.h"
#include "simulator.h"
#include "support/suite.h"

#define MS 1e-3

static const double core_counts[] = {1, 2, 3, 8, 64, 256};

static simulation chain_of(double cores, int count, const simulated_stage *stages)
{
    simulation self = {.stage_count = count,
                       .batch_size = 64,
                       .cores = cores,
                       .memory = 64e9,
                       .step = 1e-6,
                       .noise = 0.3};
    for (int i = 0; i < count; i++) {
        self.stages[i] = stages[i];
        self.stages[i].parent = i + 1 < count ? i + 1 : -1;
    }
    return self;
}

#define CHAIN(cores, ...)                                           \
    chain_of(cores, FDL_LENGTH(((simulated_stage[]){__VA_ARGS__})), \
             (simulated_stage[]){__VA_ARGS__})

/* It is within 5% of the best after two seconds, and stays there with hardly a change. */
static void assert_settles(simulation *self, const char *what)
{
    simulate(self, 2);
    const int decisions = self->decisions;
    for (int second = 2; second <= 32; second++) {
        if (simulated_rate(self) < 0.95 * best_rate(self) ||
            self->decisions - decisions > (second + 8) / 10)
            ck_abort_msg("%s, %g cores, %d s: %.3g of %.3g steps/s, after %d more changes", what,
                         self->cores, second, simulated_rate(self), best_rate(self),
                         self->decisions - decisions);
        simulate(self, 1);
    }
    double workers = 0;
    for (const simulated_stage *stage = self->stages; stage < self->stages + self->stage_count;
         stage++) {
        const bool tuned_cpu_stage = stage->wait == 0 && !stage->pinned;
        ck_assert(!tuned_cpu_stage || stage->workers <= self->cores);
        workers += tuned_cpu_stage ? stage->workers - 1 : 0; /* each rounds up */
    }
    ck_assert_msg(workers <= 1.25 * self->cores, "%s: %g workers on %g cores", what, workers,
                  self->cores);
}

START_TEST(it_finds_the_best_workers_at_once)
{
    const double cores = core_counts[_i];
    simulation cases[] = {
        CHAIN(cores, {.cpu = 1.3 * MS, .bytes = 6e5}),
        CHAIN(cores, {.cpu = 1e-7}, {.cpu = 0.01 * MS, .wait = 20 * MS}, {.cpu = 1 * MS}),
        CHAIN(cores, {.cpu = 0.01 * MS, .wait = 5 * MS}, {.cpu = 0.01 * MS, .wait = 40 * MS},
              {.cpu = 1 * MS}),
        CHAIN(cores, {.cpu = 0.7 * MS}, {.cpu = 0.3 * MS}),
        CHAIN(cores, {.cpu = 0.1 * MS, .serial = true}, {.cpu = 2 * MS}),
        CHAIN(cores, {.cpu = 1 * MS, .wait = 9 * MS, .pinned = true, .workers = 20, .connector = 3},
              {.cpu = 2 * MS}),
        CHAIN(cores, {.cpu = 2e-7, .bytes = 3000}),
    };
    for (size_t i = 0; i < FDL_LENGTH(cases); i++) {
        assert_settles(&cases[i], (char[]){(char)('a' + i), 0});
        fdl_policy_free(cases[i].policy);
    }
}
END_TEST

static double random_time(int least_us, int most_us)
{
    return 1e-6 * least_us * pow((double)most_us / least_us, (double)random_between(0, 100) / 100);
}

static simulated_stage random_stage(int parent, double share)
{
    const double cpu = random_time(10, 3000);
    return (simulated_stage){parent, share, cpu,
                             random_between(0, 2) ? 0 : cpu + random_time(1000, 30000),
                             .bytes = 1e4};
}

START_TEST(it_tunes_branching_trees)
{
    for (int round = 0; round < (SANITIZED ? 3 : 25); round++) {
        /* Two inputs of two stages each, a `zip` or a `mix`, and a last stage. */
        const double share = round % 2 ? 1 : (double)random_between(1, 9) / 10;
        simulation self =
            CHAIN(core_counts[_i], {0}, {0}, {0}, {0}, {.cpu = 1e-6, .serial = true}, {0});
        self.stages[0] = random_stage(1, 0);
        self.stages[1] = random_stage(4, share);
        self.stages[2] = random_stage(3, 0);
        self.stages[3] = random_stage(4, round % 2 ? 1 : 1 - share);
        self.stages[5] = random_stage(-1, 0);
        assert_settles(&self, "a tree");
        fdl_policy_free(self.policy);
    }
}
END_TEST

START_TEST(it_follows_a_cost_that_moves)
{
    simulation self = CHAIN(core_counts[_i], {.cpu = 0.02 * MS, .wait = 20 * MS}, {.cpu = 1 * MS},
                            {.cpu = 0.02 * MS, .wait = 0.2 * MS});
    assert_settles(&self, "before");
    self.stages[0].wait = 0.2 * MS;
    self.stages[2].wait = 20 * MS;
    assert_settles(&self, "waiting moved");
    ck_assert_double_le(self.stages[0].workers, 2 + self.stages[2].workers / 20.0);
    self.stages[0].cpu = 3 * MS;
    self.stages[1].cpu = 0.05 * MS;
    assert_settles(&self, "work moved");
    self.rival_cores = self.cores / 2;
    assert_settles(&self, "a rival came");
    self.rival_cores = 0;
    assert_settles(&self, "the rival left");
    fdl_policy_free(self.policy);
}
END_TEST

/* The slower samples then look like the fault of the workers that were just added. */
START_TEST(a_cost_that_rises_during_a_trial_sets_no_ceiling)
{
    for (int workers = 1; workers <= 36; workers += 5) {
        simulation self =
            CHAIN(2, {.cpu = 0.02 * MS, .wait = 20 * MS, .workers = workers}, {.cpu = 1 * MS});
        self.noise = 0.05;
        simulate(&self, (_i + 1) * FDL_POLICY_TICK);
        self.stages[0].wait *= 10;
        simulate(&self, 2);
        assert_settles(&self, "a cost rose");
        fdl_policy_free(self.policy);
    }
}
END_TEST

START_TEST(a_slow_trainer_gets_cores_and_memory_back)
{
    simulation self = CHAIN(core_counts[_i], {.cpu = 0.01 * MS, .wait = 10 * MS, .bytes = 1e5},
                            {.cpu = 0.5 * MS, .bytes = 6e5, .connector = 50});
    self.noise = 0.1;
    assert_settles(&self, "before");
    for (int round = 0; round < 2; round++) {
        const double step = self.step = round ? 0.2 : 0.05;
        assert_settles(&self, "slow");
        ck_assert_double_gt(simulated_rate(&self) * step, 0.99);
        for (int i = 0; i < 2; i++)
            ck_assert_double_le(self.stages[i].workers,
                                ceil(64 / step * (self.stages[i].cpu + self.stages[i].wait)) + 1);
        ck_assert_int_le(self.stages[1].connector, 6);
    }
    self.step = 0.01;
    assert_settles(&self, "quicker again");
    fdl_policy_free(self.policy);
}
END_TEST

/* It learns of the trainer only after its jump, and by then the connectors are full. */
START_TEST(workers_that_have_nothing_to_show_go_soon)
{
    fdl_policy *policy = fdl_policy_new(1);
    fdl_stage_observation stage = {-1, 8,    .workers = 1,
                                   1,  1024, .activity = {5, 5, 0.1, 5e-5, 0.1, 0.002, 0.02}};
    fdl_observation seen = {FDL_POLICY_TICK,  FDL_POLICY_TICK, .cores = 2, 1e9,
                            .stage_count = 1, &stage};
    for (int tick = 0; tick < 20; tick++) {
        fdl_change change;
        if (fdl_policy_decide(policy, &seen, &change) > 0)
            stage.workers = change.to.workers;
        ck_assert(tick > 0 || stage.workers > 500);
        seen.waited = 0;
        seen.trainer = (fdl_activity){5, 5, 0.1, 0, 0.1, 0.002, 0.02};
        stage.activity = (fdl_activity){0};
    }
    ck_assert_int_le(stage.workers, 9);
    fdl_policy_free(policy);
}
END_TEST

START_TEST(workers_that_only_queue_are_taken_back)
{
    const double slots = (double[]){1, 4, 30}[_i];
    simulation self =
        CHAIN(16, {.cpu = 0.01 * MS, .wait = 10 * MS, .slots = slots}, {.cpu = 1 * MS});
    assert_settles(&self, "a busy disk");
    ck_assert_double_le(self.stages[0].workers, 2 * slots);
    self.stages[0].slots = 0;
    simulate(&self, 70);
    assert_settles(&self, "a free disk");
    fdl_policy_free(self.policy);
}
END_TEST

START_TEST(connectors_cover_slow_samples_and_bursts)
{
    simulation tail = CHAIN(8, {.cpu = 1 * MS, .rare = 100 * MS}),
               bursts = CHAIN(8, {.cpu = 1 * MS, .bytes = 1e5});
    bursts.step = 0.02;
    bursts.burst = 20;
    assert_settles(&tail, "slow samples");
    assert_settles(&bursts, "bursts");
    const double made_meanwhile = 7 * 100 / 64.0;
    ck_assert(tail.stages[0].connector > made_meanwhile &&
              tail.stages[0].connector < 3 * made_meanwhile);
    ck_assert_int_ge(bursts.stages[0].connector, 20);
    ck_assert_int_lt(bursts.stages[0].connector, 50);
    fdl_policy_free(tail.policy);
    fdl_policy_free(bursts.policy);
}
END_TEST

START_TEST(it_asks_for_no_more_than_the_budget_holds)
{
    simulation self = CHAIN(4, {.cpu = 0.1 * MS, .wait = 50 * MS, .bytes = 1e7, .rare = 0.3},
                            {.cpu = 1 * MS, .bytes = 1e6, .rare = 0.3});
    self.memory = (double[]){3e8, 1e9, 5e9}[_i];
    for (int tick = 0; tick < 300; tick++) {
        self.memory *= tick == 150 ? 0.7 : 1;
        simulate(&self, tick == 150 ? 2 : FDL_POLICY_TICK);
        ck_assert_double_le((self.stages[0].workers + self.stages[0].connector - 1) * 1e7 +
                                (self.stages[1].workers + 64 * self.stages[1].connector) * 1e6,
                            self.memory);
    }
    ck_assert_double_ge(self.stages[0].workers * 1e7, fmin(0.3 * self.memory, 1.8e9));
    fdl_policy_free(self.policy);
}
END_TEST

/* Behind a connector of 1, one finished chunk keeps every other worker from its next. */
START_TEST(a_tight_budget_leaves_sleeping_workers_room_for_their_chunks)
{
    simulation self =
        CHAIN(2, {.cpu = 0.5 * MS, .wait = 20 * MS, .bytes = 4e6}, {.cpu = 1.5 * MS, .bytes = 4e6});
    const int samples = 24 + 4 * _i;
    self.batch_size = 4;
    self.memory = samples * 4e6;
    simulate(&self, 2);
    const simulated_stage *waiting = &self.stages[0], *last = &self.stages[1];
    ck_assert_int_ge(waiting->connector, waiting->workers / 4);
    ck_assert_int_ge(waiting->workers, samples / 2);
    ck_assert_int_le(
        waiting->workers + waiting->connector - 1 + last->workers + 4 * last->connector, samples);
    fdl_policy_free(self.policy);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, it_finds_the_best_workers_at_once, 0, FDL_LENGTH(core_counts));
    tcase_add_loop_test(tests, it_tunes_branching_trees, 0, FDL_LENGTH(core_counts));
    tcase_add_loop_test(tests, it_follows_a_cost_that_moves, 0, FDL_LENGTH(core_counts));
    tcase_add_loop_test(tests, a_cost_that_rises_during_a_trial_sets_no_ceiling, 0, 8);
    tcase_add_loop_test(tests, a_slow_trainer_gets_cores_and_memory_back, 0,
                        FDL_LENGTH(core_counts));
    tcase_add_test(tests, workers_that_have_nothing_to_show_go_soon);
    tcase_add_loop_test(tests, workers_that_only_queue_are_taken_back, 0, 3);
    tcase_add_test(tests, connectors_cover_slow_samples_and_bursts);
    tcase_add_loop_test(tests, it_asks_for_no_more_than_the_budget_holds, 0, 3);
    tcase_add_loop_test(tests, a_tight_budget_leaves_sleeping_workers_room_for_their_chunks, 0, 4);
}
