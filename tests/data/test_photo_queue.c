/* The queue and its crew, with tasks that stand for slow and for huge photos. */
#include <sched.h>
#include <semaphore.h>

#include "data/fixtures.h"
#include "data/photo/queue.h"

static sem_t read_begun, disk_back, read_ended;
static atomic_int on_the_floor, overlaps;
static atomic_bool was_wanted;

static void wait_for(sem_t *s) {
    while (sem_wait(s) != 0) continue;
}

static void read_from_dead_disk(crew_job *link, crew_worker *worker) {
    crew_let_go(worker, strbuf_text(&((photo_job *)link)->path));
    (void)sem_post(&read_begun);
    wait_for(&disk_back);
    was_wanted = crew_take_back(worker);
    (void)sem_post(&read_ended);
}

static void read_huge_photo(crew_job *link, crew_worker *worker) {
    crew_let_go(worker, "huge.png");
    if (!crew_take_floor(worker)) return;
    overlaps += ++on_the_floor > 1;
    for (int i = 0; i < 5; i++) (void)sched_yield();
    on_the_floor--;
    if (crew_take_back(worker)) ((photo_job *)link)->is_stray = true;
}

static void open_queue(photo_crew *c, photo_queue *q, int threads, crew_task task, reporter *r) {
    ASSERT_OK(photo_crew_open(c, 1, r, &last_error));
    crew_destroy(c->threads);
    ASSERT_OK(crew_create(threads, task, &c->threads, &last_error));
    ASSERT_OK(photo_queue_open(q, c, 8, 0, &last_error));
}

/* Closes while the read is stuck, and then lets it end. */
static void check_stall(reporter *r, double failing_seconds, keel_status status,
                        const char *words) {
    photo_crew c;
    photo_queue q;
    open_queue(&c, &q, 1, read_from_dead_disk, r);
    c.warning_seconds = 0;
    c.failing_seconds = failing_seconds;
    photo_queue_add(&q, "nfs/cat.jpg", (photo_order){0});
    photo_queue_add(&q, "nfs/dog.jpg", (photo_order){0});
    wait_for(&read_begun);
    const photo_job *job;
    ASSERT_FAILS(photo_queue_oldest(&q, &job, &last_error), status, words);
    photo_queue_close(&q);
    photo_crew_close(&c);
    was_wanted = true;
    (void)sem_post(&disk_back);
    wait_for(&read_ended);
    assert_false(was_wanted);
}

static void a_stalled_read_is_named_and_then_given_up(void **unused) {
    (void)unused;
    transcript heard;
    check_stall(transcript_start(&heard), 0.2, KEEL_ESYSTEM, "reading nfs/cat.jpg has stalled");
    ASSERT_HAS(heard.lines.message, "warning: reading nfs/cat.jpg has stalled");
}

static bool always_stop(void *context, const keel_event *event) {
    (void)context, (void)event;
    return false;
}

static void the_user_can_stop_during_a_stall(void **unused) {
    (void)unused;
    check_stall(&(reporter){.listener = always_stop}, 1000, KEEL_ESTOPPED,
                "stopped while reading nfs/cat.jpg");
}

static void huge_photos_take_turns(void **unused) {
    (void)unused;
    photo_crew c;
    photo_queue q;
    reporter silent = {0};
    open_queue(&c, &q, 4, read_huge_photo, &silent);
    for (int i = 0; i < 60; i++) {
        while (!photo_queue_is_full(&q)) photo_queue_add(&q, "huge.png", (photo_order){0});
        const photo_job *job;
        ASSERT_OK(photo_queue_oldest(&q, &job, &last_error));
        assert_true(job->is_stray);
        photo_queue_drop_oldest(&q);
        if (i % 7 == 0) photo_queue_clear(&q);
    }
    photo_queue_close(&q);
    photo_crew_close(&c);
    assert_int_equal(overlaps, 0);
}

static void a_huge_photo_is_planned_for_one_thread(void **unused) {
    (void)unused;
    photo huge = {.file_bytes = 1 << 20,
                  .facts = {.size = {10000, 5000}, .orientation = 1, .max_reduction = 1}};
    reading_needs needs = {0};
    reading_needs_add(&needs, &huge, &(photo_order){.preparation = &usual_preparation});
    size_t pixels = image_bytes(huge.facts.size);
    uint64_t one = photo_crew_bytes(1, needs), each_more = (photo_crew_bytes(16, needs) - one) / 15;
    assert_in_range(one, pixels, pixels + pixels / 10);
    assert_in_range(each_more, huge.file_bytes, huge.file_bytes + (4 << 20));
}

int main(void) {
    if (sem_init(&read_begun, 0, 0) || sem_init(&disk_back, 0, 0) || sem_init(&read_ended, 0, 0))
        return 1;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stalled_read_is_named_and_then_given_up),
        cmocka_unit_test(the_user_can_stop_during_a_stall),
        cmocka_unit_test(huge_photos_take_turns),
        cmocka_unit_test(a_huge_photo_is_planned_for_one_thread),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
