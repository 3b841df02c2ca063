#include "formats/text/table_scan.h"

#include <stdlib.h>

#include "core/base.h"
#include "core/error.h"
#include "core/hash.h"
#include "core/thread.h"

enum {
    PIECE_SIZE = 512 << 10,       /* so that a piece stays in its core's cache */
    SMALL_PIECE_SIZE = 128 << 10, /* for a scan on one thread, which merges no pieces */
    PIECE_SIZE_BY_COLUMN = 1024,  /* so that merging the columns of a wide table costs little */
    OVERLAP = 16 << 10,           /* this much more is read, for the end of a piece's last row */
    MAX_ROW_AHEAD = 2 << 20, /* longer rows are left to the total, so that one is held at a time */
    MIN_PIECES_FOR_THREAD = 2,
    MAX_THREADS = 32,      /* the turns take about a tenth of the time, so more only wait */
    MAX_WASTED_PIECES = 8, /* after this many in a row, few pieces are scanned ahead */
    PIECES_BETWEEN_TRIES = 16,
};

typedef struct scan_job {
    const fdl_table_scanner *scanner;
    const void *context;
    fdl_lines blank_lines; /* how the lines of each piece start */
    int64_t column_count;  /* of the columns that `begin` added */
    int64_t piece_size, piece_count;
    int threads;
    atomic_int_fast64_t claimed;
    atomic_int wasted_pieces;

    /* The number of the piece whose turn it is. It changes under the lock. Piece n waits for the
     * condition n % MAX_THREADS. */
    atomic_int_fast64_t turn;
    pthread_mutex_t lock;
    pthread_cond_t turn_comes[MAX_THREADS];

    /* These belong to the thread whose turn it is. */
    _Alignas(FDL_ALIGNMENT) fdl_table_piece total;
    XXH3_state_t *hasher;
    fdl_status status;
    fdl_error *error;
} scan_job;

/* What one thread keeps from piece to piece. */
typedef struct scan_thread {
    fdl_text_block block;
    fdl_table_piece piece;
    int64_t start; /* where the piece's first row starts; -1 unless it was scanned ahead */
} scan_thread;

static fdl_status scan_up_to(const scan_job *job, fdl_table_piece *piece, int64_t end,
                             fdl_error *error)
{
    piece->end = end;
    const fdl_status status = piece->lines.next.offset < end
                                  ? job->scanner->scan_rows(job->context, piece, error)
                                  : FDL_OK;
    return status == FDL_END ? FDL_OK : status;
}

/* Empties a piece, but keeps its larger buffers. False when out of memory. */
static bool clear_piece(const scan_job *job, fdl_table_piece *piece)
{
    const fdl_text_block own = piece->lines.own;
    piece->lines = job->blank_lines;
    piece->lines.own = own;
    piece->index.count = 0;
    piece->index.extents.size = 0;
    piece->is_ahead = true;
    fdl_table_stats_free(&piece->stats);
    piece->stats.summary.column_count = job->column_count;
    const size_t size = (size_t)job->column_count * sizeof(fdl_column_stats);
    void *columns = fdl_blob_extend(&piece->stats.columns, size);
    free(piece->state);
    piece->state = calloc(1, job->scanner->state_size + 1);
    return piece->state && columns && memset(columns, 0, size);
}

static void scan_ahead(const scan_job *job, scan_thread *self, int64_t end)
{
    fdl_table_piece *piece = &self->piece;
    if (!clear_piece(job, piece))
        return;
    piece->lines.lent = self->block;
    piece->end = end;
    if (!fdl_lines_go_to_lent(&piece->lines))
        return;
    if (job->scanner->find_row)
        job->scanner->find_row(job->context, piece);
    piece->lines.next.lines_before = piece->lines.decoded = piece->lines.undecoded = 0;
    const int64_t start = piece->lines.next.offset;
    fdl_error ignored;
    if (start < end && scan_up_to(job, piece, end, &ignored) == FDL_OK)
        self->start = start;
}

static fdl_status append_piece(fdl_table_piece *total, const fdl_table_piece *piece,
                               fdl_error *error)
{
    fdl_lines *lines = &total->lines;
    const int64_t lines_before = lines->next.lines_before;
    FDL_TRY(fdl_table_stats_append(&total->stats, &piece->stats, total->index.count, lines_before,
                                   error));
    if (lines->undecoded == 0)
        lines->first_undecoded = lines_before + piece->lines.first_undecoded;
    lines->decoded += piece->lines.decoded;
    lines->undecoded += piece->lines.undecoded;
    lines->next = piece->lines.next;
    lines->next.lines_before += lines_before;
    total->index.count += piece->index.count;
    return fdl_blob_append(&total->index.extents, piece->index.extents.data,
                           piece->index.extents.size, error);
}

static fdl_status take_turn(scan_job *job, const scan_thread *self, int64_t end)
{
    fdl_table_piece *total = &job->total;
    total->lines.lent = self->block;
    if (self->start >= 0) {
        FDL_TRY(scan_up_to(job, total, self->start, job->error));
        const bool fits =
            total->lines.next.offset == self->start && total->index.count > 0 &&
            (!job->scanner->join || job->scanner->join(job->context, total, &self->piece));
        job->wasted_pieces = fits ? 0 : job->wasted_pieces + 1;
        if (fits)
            FDL_TRY(append_piece(total, &self->piece, job->error));
    }
    XXH3_64bits_update(job->hasher, self->block.bytes.data, (size_t)(end - self->block.start));
    return scan_up_to(job, total, end, job->error);
}

static void scan_piece(scan_job *job, scan_thread *self, int64_t number)
{
    const fdl_file *file = job->blank_lines.file;
    const int64_t start = number * job->piece_size,
                  end = FDL_MIN(start + job->piece_size, (int64_t)file->size);
    fdl_error error;
    const fdl_status status =
        fdl_text_block_read(&self->block, file, start, (size_t)job->piece_size + OVERLAP, &error);
    self->start = -1;
    if (status == FDL_OK && job->threads > 1 && number > 0 &&
        (job->wasted_pieces < MAX_WASTED_PIECES || number % PIECES_BETWEEN_TRIES == 0))
        scan_ahead(job, self, end);

    pthread_mutex_lock(&job->lock);
    while (job->turn != number)
        pthread_cond_wait(&job->turn_comes[number % MAX_THREADS], &job->lock);
    pthread_mutex_unlock(&job->lock);
    if (job->status == FDL_OK)
        job->status = status == FDL_OK ? take_turn(job, self, end)
                                       : fdl_fail(job->error, status, "%s", error.message);
    if (job->status != FDL_OK)
        job->claimed = job->piece_count;
    pthread_mutex_lock(&job->lock);
    job->turn++;
    pthread_mutex_unlock(&job->lock);
    pthread_cond_signal(&job->turn_comes[(number + 1) % MAX_THREADS]);
}

static void free_piece(fdl_table_piece *piece)
{
    fdl_lines_free(&piece->lines);
    fdl_table_stats_free(&piece->stats);
    fdl_index_free(&piece->index);
    fdl_arena_free(&piece->scratch);
    free(piece->state);
}

static void *scan_pieces(void *context)
{
    scan_job *job = context;
    scan_thread self = {0};
    for (int64_t number = 0; (number = job->claimed++) < job->piece_count;)
        scan_piece(job, &self, number);
    free_piece(&self.piece);
    fdl_blob_free(&self.block.bytes);
    return NULL;
}

/* A source scans several files at once, so each scan takes only the threads that are idle. */
static fdl_status scan_on_threads(scan_job *job, fdl_scan_settings *settings)
{
    const fdl_lines *lines = &job->total.lines;
    job->blank_lines =
        (fdl_lines){lines->file, .max_own_size = MAX_ROW_AHEAD, .cr_ends_line = lines->cr_ends_line,
                    .encoding = lines->encoding, .isa = lines->isa};
    job->column_count = job->total.stats.summary.column_count;
    job->piece_size = settings->piece_size
                          ? settings->piece_size
                          : FDL_MAX(PIECE_SIZE, job->column_count * PIECE_SIZE_BY_COLUMN);

    const int64_t size = (int64_t)lines->file->size;
    const int wanted =
        (int)FDL_MIN(FDL_DIVIDE_UP(size, job->piece_size) / MIN_PIECES_FOR_THREAD, MAX_THREADS);
    int busy = settings->busy_threads, threads = 0;
    do
        threads = FDL_MAX(FDL_MIN(wanted, settings->threads - busy), 1);
    while (!atomic_compare_exchange_weak(&settings->busy_threads, &busy, busy + threads));
    if (threads == 1 && !settings->piece_size)
        job->piece_size = SMALL_PIECE_SIZE;
    job->piece_count = FDL_DIVIDE_UP(size, job->piece_size);
    for (int i = 0; i < MAX_THREADS; i++)
        pthread_cond_init(&job->turn_comes[i], NULL);
    job->threads = threads;
    fdl_threads_run(scan_pieces, job, threads);
    for (int i = 0; i < MAX_THREADS; i++)
        pthread_cond_destroy(&job->turn_comes[i]);
    settings->busy_threads -= threads;
    return job->status;
}

static fdl_status scan_file(scan_job *job, void *context, fdl_scan_settings *settings,
                            const fdl_file *file, fdl_error *error)
{
    const fdl_table_scanner *scanner = job->scanner;
    fdl_table_piece *total = &job->total;
    FDL_TRY(fdl_lines_open(&total->lines, file, settings->encoding, error));
    total->lines.isa = settings->isa;
    const fdl_status status = scanner->begin ? scanner->begin(context, total, error) : FDL_OK;
    if (status == FDL_END)
        total->lines.next.offset = (int64_t)file->size;
    else
        FDL_TRY(status);
    XXH3_64bits_reset(job->hasher);
    FDL_TRY(scan_on_threads(job, settings));
    total->index.data_hash = XXH3_64bits_digest(job->hasher);
    if (scanner->finish)
        FDL_TRY(scanner->finish(context, total, error));
    FDL_TRY(fdl_lines_check_encoding(&total->lines, error));
    return fdl_table_stats_write(&total->stats, &total->index.metadata, error);
}

fdl_status fdl_table_scan(const fdl_table_scanner *scanner, void *context,
                          fdl_scan_settings *settings, const fdl_file *file, fdl_index *index,
                          fdl_error *error)
{
    scan_job job = {scanner,
                    context,
                    .lock = PTHREAD_MUTEX_INITIALIZER,
                    .total.state = calloc(1, scanner->state_size + 1),
                    .hasher = XXH3_createState(),
                    .error = error};
    const fdl_status status = job.total.state && job.hasher
                                  ? scan_file(&job, context, settings, file, error)
                                  : fdl_fail_memory(error);
    *index = job.total.index;
    job.total.index = (fdl_index){0};
    free_piece(&job.total);
    XXH3_freeState(job.hasher);
    return status;
}
