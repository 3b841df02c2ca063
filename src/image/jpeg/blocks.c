/* Each bit reader (see bit_readers.h) takes the next segment and decodes it one piece at a time. A
 * piece is as many MCUs as fit in the reader's coefficient buffer, and ends at any restart marker.
 * A piece's coefficients are stored in the layout that the inverse DCT needs, with one strip for
 * each row of blocks. */
#include "image/jpeg/blocks.h"

#include "core/base.h"
#include "core/error.h"
#include "image/jpeg/bit_readers.h"

/* The segment that a bit reader is decoding. */
typedef struct task {
    int row;         /* the MCU row, counted within the plan */
    int column;      /* of the piece's first MCU */
    int length;      /* of the piece, in MCUs */
    int stop, end;   /* the columns at which the wanted MCUs end, and at which the segment ends */
    uint64_t next;   /* the seek point after the segment */
    size_t last_bit; /* the position of that seek point in the unstuffed stream */
    int dc[3];
} task;

/* One row of an MCU's blocks. */
typedef struct strip {
    int component, across;
    int top;   /* the strip's first row among the MCU's samples of that component */
    int start; /* the strip's offset in a reader's coefficients */
} strip;

typedef struct decoding {
    const fdl_kernels *kernels;
    const fdl_seek_plan *plan;
    const fdl_jpeg_frame *frame;
    fdl_bytes file;
    fdl_plane *planes;
    int max_mcus, strip_count;
    strip strips[4];
    uint8_t block_components[FDL_BIT_READER_BLOCKS];

    fdl_bit_readers *readers;
    size_t stream_capacity; /* bytes for each reader in the shared stream buffer */
    task tasks[FDL_BIT_READERS];
    int row, segment; /* the next segment to begin */
} decoding;

static void make_strips(decoding *self)
{
    const fdl_jpeg_frame *frame = self->frame;
    self->max_mcus = FDL_BIT_READER_BLOCKS / frame->mcu_blocks;
    self->strip_count = frame->down + frame->components - 1;
    for (int i = 0, start = 0; i < self->strip_count; i++) {
        self->strips[i] = i < frame->down ? (strip){0, frame->across, 8 * i, start}
                                          : (strip){i - frame->down + 1, 1, 0, start};
        start += 64 * self->strips[i].across * self->max_mcus;
    }
}

/* Two neighbouring blocks share each row of 16 coefficients. */
static void lay_out_block(decoding *self, int block, const strip *current, int column)
{
    static const uint16_t zigzag[] = FDL_ZIGZAG;
    const int start = current->start + column / 2 * 128 + column % 2 * 8;
    const size_t count = 64 * (size_t)(block + 1);
    uint16_t *positions = self->readers->positions + count, *tables = self->readers->tables + count;
    for (int i = 0; i < 64; i++) {
        positions[i] = (uint16_t)(start + zigzag[i] + (zigzag[i] & ~7));
        tables[i] = (uint16_t)(self->frame->ac_tables[current->component] << FDL_CODE_BITS);
    }
    tables[-1] = (uint16_t)(self->frame->dc_tables[current->component] << FDL_CODE_BITS);
    self->block_components[block] = (uint8_t)current->component;
}

static void lay_out(decoding *self)
{
    int block = 0;
    for (int mcu = 0; mcu < FDL_MIN(self->max_mcus, self->plan->spacing); mcu++)
        for (const strip *current = self->strips; current < self->strips + self->strip_count;
             current++)
            for (int i = 0; i < current->across; i++)
                lay_out_block(self, block++, current, mcu * current->across + i);
    memset(self->readers->positions + 64 * (size_t)(block + 1), 0, 64 * sizeof(uint16_t));
    memset(self->readers->coefficients, 0, sizeof self->readers->coefficients);
}

static int mcu_number(const decoding *self, const task *current)
{
    return (self->plan->mcus.y + current->row) * self->frame->mcu_columns + current->column;
}

static void begin_piece(decoding *self, int reader)
{
    task *current = &self->tasks[reader];
    const int interval = self->frame->restart_interval;
    current->length = FDL_MIN(current->stop - current->column, self->max_mcus);
    if (interval)
        current->length = FDL_MIN(current->length, interval - mcu_number(self, current) % interval);
    self->readers->counts[reader] = FDL_BIT_READER_START;
    self->readers->ends[reader] =
        FDL_BIT_READER_START + 64 * (size_t)(current->length * self->frame->mcu_blocks);
}

/* Copies a segment without its stuffed bytes and restart markers. Returns the copy's size. */
static size_t copy_segment(decoding *self, uint64_t from, uint64_t to, uint8_t *buffer)
{
    const uint8_t *next = self->file.data + fdl_seek_byte(from);
    const uint8_t *end = self->file.data + fdl_seek_end(to);
    uint8_t *copied = fdl_unstuff(&next, end, buffer);
    while (next < end) {
        self->readers->bad |= !fdl_is_restart(next[1]);
        next += 2;
        copied = fdl_unstuff(&next, end, copied);
    }
    memset(copied, 0, sizeof(uint64_t));
    return (size_t)(copied - buffer);
}

/* Returns false if no segment is left. */
static bool begin_segment(decoding *self, int reader)
{
    const fdl_seek_plan *plan = self->plan;
    task *current = &self->tasks[reader];
    current->length = 0;
    if (self->row == plan->mcus.height)
        return false;
    const uint64_t point = fdl_seek_point(plan, self->row, self->segment);
    *current = (task){self->row, (plan->first + self->segment) * plan->spacing,
                      .next = fdl_seek_point(plan, self->row, self->segment + 1),
                      .dc = {fdl_seek_dc(point, 0), fdl_seek_dc(point, 1), fdl_seek_dc(point, 2)}};
    current->end = FDL_MIN(current->column + plan->spacing, self->frame->mcu_columns);
    current->stop = FDL_MIN(current->end, plan->mcus.x + plan->mcus.width);
    if (++self->segment == plan->count) {
        self->segment = 0;
        self->row++;
    }

    const size_t start = (size_t)reader * self->stream_capacity;
    const size_t size = copy_segment(self, point, current->next, self->readers->stream + start);
    fdl_bit_reader_seek(self->readers, reader, 8 * start + (size_t)fdl_seek_bit(point));
    current->last_bit =
        8 * (start + size) - FDL_MIN((size_t)(-fdl_seek_bit(current->next) & 7), 8 * size);
    begin_piece(self, reader);
    return true;
}

static void transform_piece(const decoding *self, task *current, int16_t *coefficients)
{
    const fdl_seek_plan *plan = self->plan;
    for (int block = 0; block < current->length * self->frame->mcu_blocks; block++) {
        int16_t *dc = &coefficients[self->readers->positions[64 * (size_t)(block + 1)]];
        int *predictor = &current->dc[self->block_components[block]];
        *predictor = *dc = (int16_t)(*predictor + *dc);
    }
    const int left_of_region = FDL_CLAMP(plan->mcus.x - current->column, 0, current->length);
    const int column = current->column - plan->first * plan->spacing;
    for (const strip *at = self->strips; at < self->strips + self->strip_count; at++) {
        const fdl_plane *plane = &self->planes[at->component];
        const size_t skipped = (size_t)(left_of_region * at->across & ~1);
        const int top = 8 * current->row * (at->component == 0 ? self->frame->down : 1) + at->top;
        if (skipped > 0)
            memset(coefficients + at->start, 0, 64 * skipped * sizeof *coefficients);
        self->kernels->inverse_dct(coefficients + at->start + 64 * skipped,
                                   (size_t)(current->length * at->across) - skipped,
                                   self->frame->steps[at->component],
                                   plane->samples + (size_t)top * plane->stride +
                                       8 * ((size_t)(column * at->across) + skipped),
                                   plane->stride);
    }
}

/* Returns false when the reader has no more work, or the data is bad. */
static bool finish_piece(decoding *self, int reader)
{
    const fdl_jpeg_frame *frame = self->frame;
    fdl_bit_readers *readers = self->readers;
    task *current = &self->tasks[reader];
    size_t position = fdl_bit_reader_position(readers, reader);
    transform_piece(self, current, readers->coefficients[reader]);
    current->column += current->length;
    const int mcu = mcu_number(self, current);
    if ((frame->restart_interval && mcu % frame->restart_interval == 0) ||
        mcu == frame->mcu_columns * frame->mcu_rows) {
        position = FDL_ROUND_UP(position, 8);
        fdl_bit_reader_seek(readers, reader, position);
        memset(current->dc, 0, sizeof current->dc);
    }

    readers->bad |=
        position > current->last_bit || readers->counts[reader] != readers->ends[reader];
    for (int i = 0; current->column == current->end && i < 3; i++)
        readers->bad |=
            position != current->last_bit || current->dc[i] != fdl_seek_dc(current->next, i);
    if (readers->bad)
        return false;
    if (current->column == current->stop)
        return begin_segment(self, reader);
    begin_piece(self, reader);
    return true;
}

static void decode_segments(decoding *self)
{
    bool all_busy = true;
    for (int reader = 0; reader < FDL_BIT_READERS; reader++)
        all_busy &= begin_segment(self, reader);
    while (all_busy)
        all_busy = finish_piece(self, self->kernels->decode_huffman(self->readers));
    for (int reader = 0; reader < FDL_BIT_READERS; reader++) {
        while (self->tasks[reader].length > 0 && !self->readers->bad)
            finish_piece(self, fdl_bit_readers_run(self->readers, reader, 1));
    }
}

static bool allocate_planes(const decoding *self, fdl_arena *scratch)
{
    const fdl_seek_plan *plan = self->plan;
    const size_t columns = (size_t)(plan->mcus.x + plan->mcus.width - plan->first * plan->spacing);
    for (int i = 0; i < self->frame->components; i++) {
        const size_t across = i == 0 ? self->frame->across : 1,
                     down = i == 0 ? self->frame->down : 1;
        const size_t stride = FDL_ROUND_UP(8 * across * columns + 2, 16);
        uint8_t *memory = fdl_arena_alloc(scratch, 8 * down * plan->mcus.height * stride +
                                                       2 * (size_t)FDL_ROW_SLACK);
        if (!memory)
            return false;
        self->planes[i] = (fdl_plane){memory + FDL_ROW_SLACK, stride};
    }
    return true;
}

fdl_status fdl_blocks_decode(const fdl_kernels *kernels, const fdl_seek_plan *plan, fdl_bytes file,
                             fdl_arena *scratch, fdl_plane planes[3], fdl_error *error)
{
    decoding self = {kernels, plan, plan->frame, file, planes};
    const size_t overrun =
        (size_t)FDL_BIT_READER_BLOCKS * FDL_MAX_BLOCK_BYTES + 2 * sizeof(uint64_t);
    self.stream_capacity = FDL_ROUND_UP(plan->max_segment_size + sizeof(uint64_t), FDL_ALIGNMENT);
    self.readers = fdl_arena_alloc(scratch, sizeof *self.readers +
                                                FDL_BIT_READERS * self.stream_capacity + overrun);
    if (!self.readers || !allocate_planes(&self, scratch))
        return fdl_fail_memory(error);
    self.readers->bad = false;
    fdl_codes_make(&self.readers->codes, self.frame);
    make_strips(&self);
    lay_out(&self);
    decode_segments(&self);
    return self.readers->bad ? fdl_fail(error, FDL_ERROR_DATA, FDL_SEEK_MISMATCH) : FDL_OK;
}
