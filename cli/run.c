#include "cli/run.h"

#include "cli/first_run.h"
#include "cli/job.h"
#include "cli/loop.h"
#include "cli/progress.h"
#include "cli/report.h"
#include "core/log.h"
#include "core/timestamp.h"
#include "server/server.h"

#include <inttypes.h>
#include <unistd.h>

#define REMINDER_INTERVAL (60 * WEIR_SECOND)

static const weir_flag flag_once = {
    .name = "--once",
    .help = "Read what is there now, checkpoint and exit. Windows stay open "
            "for the next run.",
};

static const weir_flag flag_drain = {
    .name = "--drain",
    .help = "As `--once`, but the input has ended: read an unfinished last "
            "line, and close every window.",
};

static const weir_flag flag_accept_loss = {
    .name = "--accept-loss",
    .help = "Go on when stored positions no longer exist in a source.",
};

const weir_flag weir_flag_report = {
    .name = "--report",
    .operand = "FILE",
    .help = "Write the run's counters there as JSON, also if it fails.",
};

typedef struct {
    weir_plan *plan;
    const char *report; /* NULL for none */
    weir_run_options options;
    weir_engine *engine; /* NULL while schemas are inferred */
    bool is_stopping;
    uint64_t mentioned_letters;
    int64_t next_mention; /* by the monotonic clock */
} job_run;

static weir_status write_report(const job_run *run, weir_error *err)
{
    return run->report ? weir_report_write(run->report, run->plan, run->engine, err) : WEIR_OK;
}

static void on_stop(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    job_run *run = context;
    run->is_stopping = true;
    if (run->engine)
        weir_engine_stop(run->engine);
}

/* To the state, this is one more crash. */
static void on_abandon(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    weir_error err;
    if (write_report(context, &err) != WEIR_OK)
        weir_log_error("%s", err.message);
    _exit(EXIT_FAILURE);
}

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

static void warn_of_letters(const job_run *run, uint64_t count, const char *when)
{
    weir_log_warning("wrote %" PRIu64 " dead letter%s to %s/dead-letters%s; `weir dead-letters "
                     "list --summary` says why",
                     count, plural(count), run->plan->job.state_dir, when);
}

/* A daemon's end may be months away, and its log is all that some people watch. */
static void on_reminder(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    job_run *run = context;
    uint64_t count = weir_engine_stats(run->engine).dead_letters;
    if (count == run->mentioned_letters || weir_monotonic_now() < run->next_mention)
        return;
    warn_of_letters(run, count, " so far");
    run->mentioned_letters = count;
    run->next_mention = weir_monotonic_now() + REMINDER_INTERVAL;
}

static weir_status drive(job_run *run, weir_error *err)
{
    struct event_base *loop = run->options.loop;
    weir_server *server = NULL;
    if (!run->options.replays_letters)
        WEIR_TRY(weir_server_open(run->plan, run->engine, loop, &server, err));
    weir_progress_line *progress = weir_progress_line_start(run->plan, run->engine, loop);
    struct event *reminder = weir_allocated(event_new(loop, -1, EV_PERSIST, on_reminder, run));
    if (!progress && run->options.mode == WEIR_RUN_FOREVER && !run->options.replays_letters)
        event_add(reminder, &(struct timeval){.tv_sec = 1});
    if (run->is_stopping)
        weir_engine_stop(run->engine);
    weir_engine_start(run->engine);
    if (event_base_loop(loop, EVLOOP_NO_EXIT_ON_EMPTY) < 0) {
        /* The engine cannot be wound down without its loop. */
        weir_log_error("the event loop failed");
        on_abandon(-1, 0, run);
    }
    event_free(reminder);
    weir_progress_line_end(progress);
    weir_server_close(server);
    return weir_engine_outcome(run->engine, err);
}

static void mention_dead_letters(const job_run *run, bool has_failed)
{
    weir_run_stats stats = weir_engine_stats(run->engine);
    if (run->options.replays_letters && !has_failed)
        weir_log_info("replayed %" PRIu64 " dead letter%s", stats.replayed_letters,
                      plural(stats.replayed_letters));
    if (stats.dead_letters)
        warn_of_letters(run, stats.dead_letters, "");
    if (stats.kept_letters)
        weir_log_warning("kept %" PRIu64 " dead letter%s that cannot be replayed; `weir "
                         "dead-letters list --summary` says why",
                         stats.kept_letters, plural(stats.kept_letters));
}

/* Otherwise the job only seems to hang, or to misdate its windows. */
static void mention_watermarks_ahead(const job_run *run)
{
    int64_t soon = run->options.env->now(run->options.env) + run->plan->job.batch_interval;
    for (size_t i = 0; i < run->plan->part_count; i++) {
        const weir_part *part = run->plan->parts[i];
        if (part->role != WEIR_SOURCE || part->output.by_event_time || !part->source.horizon)
            continue;
        int64_t watermark = weir_engine_watermark(run->engine, part);
        if (watermark <= soon)
            continue;
        weir_buffer time = {0};
        weir_timestamp_format(watermark, &time);
        weir_log_warning("%s: windows are closed up to %s, by an earlier --drain or a clock that "
                         "went back, so until then records get that time; another --state-dir "
                         "starts afresh",
                         part->name, weir_buffer_text(&time));
        weir_buffer_release(&time);
    }
}

static weir_status run_engine(job_run *run, weir_error *err)
{
    WEIR_TRY(weir_open_inferring(run->plan, &run->options, &run->is_stopping, &run->engine, err));
    if (!run->engine)
        return write_report(run, err);
    mention_watermarks_ahead(run);
    weir_status status = drive(run, err);
    mention_dead_letters(run, status != WEIR_OK);
    weir_error report_err;
    if (status == WEIR_OK)
        status = write_report(run, err);
    else if (write_report(run, &report_err) != WEIR_OK)
        weir_log_error("%s", report_err.message);
    weir_engine_close(run->engine);
    return status;
}

static weir_status run_with_lookaheads(job_run *run, weir_error *err)
{
    size_t count = run->plan->part_count;
    weir_lookahead *lookaheads = run->options.lookaheads = weir_alloc(count, sizeof *lookaheads);
    for (size_t i = 0; i < count; i++)
        lookaheads[i].fd = -1;
    weir_status status = run_engine(run, err);
    for (size_t i = 0; i < count; i++) {
        weir_buffer_release(&lookaheads[i].bytes);
        if (lookaheads[i].fd >= 0)
            close(lookaheads[i].fd);
    }
    free(lookaheads);
    return status;
}

static weir_run_mode mode_of(const weir_invocation *invocation)
{
    if (weir_flag_value(invocation, &flag_drain))
        return WEIR_RUN_DRAIN;
    return weir_flag_value(invocation, &flag_once) ? WEIR_RUN_ONCE : WEIR_RUN_FOREVER;
}

weir_status weir_invocation_run(const weir_invocation *invocation, weir_plan *plan,
                                weir_run_options options, weir_error *err)
{
    job_run run = {
        .plan = plan, .report = weir_flag_value(invocation, &weir_flag_report), .options = options};
    if (run.report)
        WEIR_TRY(weir_report_check(run.report, err));
    weir_loop loop;
    WEIR_TRY(weir_loop_open(&loop, on_stop, on_abandon, &run, err));
    run.options.env = &weir_system_env;
    run.options.loop = loop.base;
    weir_status status = run_with_lookaheads(&run, err);
    weir_loop_close(&loop);
    return status;
}

static weir_status run_plan(weir_plan *plan, const weir_invocation *invocation, weir_error *err)
{
    /* A drain cannot be undone, so neither flag may win in silence. */
    if (weir_flag_value(invocation, &flag_once) && weir_flag_value(invocation, &flag_drain))
        return weir_fail(err, WEIR_ERR_CONFIG,
                         "--once keeps windows open and --drain closes them; give one of the two");
    weir_run_options options = {
        .mode = mode_of(invocation),
        .accept_loss = weir_flag_value(invocation, &flag_accept_loss) != NULL,
    };
    return weir_invocation_run(invocation, plan, options, err);
}

static weir_status run_job(const weir_invocation *invocation, weir_buffer *out, weir_error *err)
{
    (void)out;
    weir_plan *plan;
    WEIR_TRY(weir_invocation_load_as(invocation, WEIR_SCHEMAS_AWAITED, &plan, err));
    weir_status status = run_plan(plan, invocation, err);
    weir_plan_free(plan);
    return status;
}

const weir_command weir_command_run = {
    .name = "run",
    .operands = "JOB",
    .help = "Runs a pipeline file until SIGTERM or SIGINT, then checkpoints and exits.",
    .flags = (const weir_flag *const[]){&flag_once, &flag_drain, &flag_accept_loss,
                                        &weir_flag_report, &weir_flag_state_dir, &weir_flag_http,
                                        &weir_flag_threads, &weir_flag_memory, NULL},
    .perform = run_job,
};
