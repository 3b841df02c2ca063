/* Each bit reader (see bit_readers.h) takes the next segment and decodes it one piece at a time. A
 * piece is as many MCUs as fit in the reader's coefficient buffer, and ends at any restart marker.
 * A piece's coefficients are stored in the layout that the inverse DCT needs, with one strip for
 * each row of blocks. */
#include "image/jpeg/blocks.h"

#include "core/base.h"
#include "core/error.h"
#include "image/jpeg/bit_readers.h"

enum {
    MIN_LANE_SEGMENTS = 16,      /* with fewer, most lanes would idle */
    MAX_LANE_SEGMENT = 64 << 10, /* in bytes; each lane has a buffer for the largest */
    PREFETCHED_SEGMENTS = 12,
    PREFETCHED_BYTES = 512, /* of each; the CPU finds the rest by itself */
};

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

/* A segment, counted within the plan. */
typedef struct place {
    int row, segment;
} place;

typedef struct decoding {
    const fdl_kernels *kernels;
    const fdl_seek_plan *plan;
    const fdl_jpeg_frame *frame;
    fdl_bytes file;
    fdl_plane *planes;
    int max_mcus, strip_count;
    strip strips[4];
    size_t used_values; /* of each reader's coefficients */
    uint16_t dc_positions[FDL_BIT_READER_BLOCKS];

    uint8_t offsets[64];                /* of a block's coefficients, in stream order */
    _Alignas(64) int16_t steps[3][128]; /* the quantisation tables, laid out as a pair of blocks */

    fdl_bit_readers *readers;
    bool in_lanes;
    int reader_count;
    size_t stream_capacity; /* bytes for each reader in the shared stream buffer */
    task tasks[FDL_LANES];
    place next, prefetched; /* the first segment that has not been begun, and not prefetched */
} decoding;

static void make_strips(decoding *self)
{
    const fdl_jpeg_frame *frame = self->frame;
    self->max_mcus = FDL_MIN(FDL_BIT_READER_BLOCKS / frame->mcu_blocks, self->plan->spacing);
    self->strip_count = frame->down + frame->components - 1;
    for (int i = 0, start = 0; i < self->strip_count; i++) {
        self->strips[i] = i < frame->down ? (strip){0, frame->across, 8 * i, start}
                                          : (strip){i - frame->down + 1, 1, 0, start};
        start += 64 * FDL_ROUND_UP(self->strips[i].across * self->max_mcus, 2);
        self->used_values = (size_t)start;
    }
}

static void lay_out_block(decoding *self, int block, const strip *current, int column)
{
    const int start = current->start + column / 2 * 128 + column % 2 * 8;
    const int dc_table = self->frame->dc_tables[current->component],
              ac_table = self->frame->ac_tables[current->component];
    const size_t count = 64 * (size_t)(block + 1);
    uint16_t *restrict positions = self->readers->positions + count;
    uint16_t *restrict tables = self->readers->tables + count;
    for (int i = 0; i < 64; i++) {
        positions[i] = (uint16_t)(start + self->offsets[i]);
        tables[i] = (uint16_t)(ac_table << FDL_CODE_BITS);
    }
    tables[-1] = (uint16_t)(dc_table << FDL_CODE_BITS);
    self->dc_positions[block] = (uint16_t)start;

    fdl_lane_codes *lanes = &self->readers->lanes;
    lanes->second_dc[block + 1] = dc_table % 2 ? UINT8_MAX : 0;
    lanes->second_ac[block + 1] = ac_table % 2 ? UINT8_MAX : 0;
    lanes->start_low[block + 1] = (uint8_t)start;
    lanes->start_high[block + 1] = (uint8_t)(start >> 8);
}

static void lay_out(decoding *self)
{
    static const uint8_t zigzag[] = FDL_ZIGZAG;
    for (int i = 0; i < 64; i++) {
        const int offset =
            fdl_coefficient_offset(fdl_line_rank(zigzag[i] / 8), fdl_line_rank(zigzag[i] % 8));
        self->offsets[i] = self->readers->lanes.offsets[i] = (uint8_t)offset;
        for (int component = 0; component < self->frame->components; component++)
            self->steps[component][offset] = self->steps[component][offset + 8] =
                self->frame->steps[component][zigzag[i]];
    }
    int block = 0;
    for (int mcu = 0; mcu < self->max_mcus; mcu++)
        for (const strip *current = self->strips; current < self->strips + self->strip_count;
             current++)
            for (int i = 0; i < current->across; i++)
                lay_out_block(self, block++, current, mcu * current->across + i);
    memset(self->readers->positions + 64 * (size_t)(block + 1), 0, 64 * sizeof(uint16_t));
}

/* Returns false if no segment is left. */
static bool take_place(const fdl_seek_plan *plan, place *next, place *taken)
{
    if (next->row == plan->mcus.height)
        return false;
    *taken = *next;
    if (++next->segment == plan->count)
        *next = (place){next->row + 1, 0};
    return true;
}

static fdl_bytes segment_bytes(const decoding *self, place at)
{
    const int start = fdl_seek_byte(fdl_seek_point(self->plan, at.row, at.segment));
    const int end = fdl_seek_end(fdl_seek_point(self->plan, at.row, at.segment + 1));
    return (fdl_bytes){self->file.data + start, (size_t)(end - start)};
}

/* The file is seldom in the CPU's cache. */
static void prefetch_segment(decoding *self)
{
    place at;
    if (!take_place(self->plan, &self->prefetched, &at))
        return;
    const fdl_bytes bytes = segment_bytes(self, at);
    for (size_t i = 0; i < PREFETCHED_BYTES; i += FDL_ALIGNMENT)
        __builtin_prefetch(bytes.data + FDL_MIN(i, bytes.size));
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
        FDL_BIT_READER_START + 64 * (uint32_t)(current->length * self->frame->mcu_blocks);
}

/* Copies a segment without its stuffed bytes and restart markers. Returns the copy's size. */
static size_t copy_segment(decoding *self, fdl_bytes segment, uint8_t *buffer)
{
    const uint8_t *next = segment.data, *end = segment.data + segment.size;
    uint8_t *copied = self->kernels->unstuff(&next, end, buffer);
    while (next < end) {
        self->readers->bad |= !fdl_is_restart(next[1]);
        next += 2;
        copied = self->kernels->unstuff(&next, end, copied);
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
    self->readers->ends[reader] = 0;
    place at;
    if (!take_place(plan, &self->next, &at))
        return false;
    prefetch_segment(self);
    const uint64_t point = fdl_seek_point(plan, at.row, at.segment);
    *current = (task){at.row, (plan->first + at.segment) * plan->spacing,
                      .next = fdl_seek_point(plan, at.row, at.segment + 1),
                      .dc = {fdl_seek_dc(point, 0), fdl_seek_dc(point, 1), fdl_seek_dc(point, 2)}};
    current->end = FDL_MIN(current->column + plan->spacing, self->frame->mcu_columns);
    current->stop = FDL_MIN(current->end, plan->mcus.x + plan->mcus.width);

    const size_t start = (size_t)reader * self->stream_capacity;
    const size_t size = copy_segment(self, segment_bytes(self, at), self->readers->stream + start);
    self->readers->bits[reader] = (uint32_t)(8 * start + (size_t)fdl_seek_bit(point));
    current->last_bit =
        8 * (start + size) - FDL_MIN((size_t)(-fdl_seek_bit(current->next) & 7), 8 * size);
    begin_piece(self, reader);
    return true;
}

static inline int add_predictor(int16_t *dc, int predictor)
{
    return *dc = (int16_t)(predictor + *dc);
}

static void predict_dc(const decoding *self, task *current, int16_t *coefficients)
{
    const int luma_blocks = self->frame->across * self->frame->down;
    const bool has_chroma = self->frame->components > 1;
    const uint16_t *position = self->dc_positions;
    int luma = current->dc[0], blue = current->dc[1], red = current->dc[2];
    for (int mcu = 0; mcu < current->length; mcu++) {
        for (int i = 0; i < luma_blocks; i++)
            luma = add_predictor(&coefficients[*position++], luma);
        if (has_chroma) {
            blue = add_predictor(&coefficients[*position++], blue);
            red = add_predictor(&coefficients[*position++], red);
        }
    }
    memcpy(current->dc, (int[]){luma, blue, red}, sizeof current->dc);
}

static void transform_piece(const decoding *self, const task *current, int16_t *coefficients)
{
    const fdl_seek_plan *plan = self->plan;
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
                                   self->steps[at->component],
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
    size_t position = readers->bits[reader];
    predict_dc(self, current, readers->coefficients[reader]);
    transform_piece(self, current, readers->coefficients[reader]);
    current->column += current->length;
    const int mcu = mcu_number(self, current);
    if ((frame->restart_interval && mcu % frame->restart_interval == 0) ||
        mcu == frame->mcu_columns * frame->mcu_rows) {
        position = FDL_ROUND_UP(position, 8);
        readers->bits[reader] = (uint32_t)position;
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

/* Returns false if a reader got no segment. */
static bool begin_readers(decoding *self)
{
    for (int i = 0; i < PREFETCHED_SEGMENTS; i++)
        prefetch_segment(self);
    bool all_busy = true;
    for (int reader = 0; reader < self->reader_count; reader++) {
        all_busy = begin_segment(self, reader);
        if (all_busy)
            memset(self->readers->coefficients[reader], 0, self->used_values * sizeof(int16_t));
    }
    return all_busy;
}

static void decode_in_lanes(decoding *self)
{
    fdl_lane_codes_make(&self->readers->lanes, self->frame);
    begin_readers(self);
    for (uint64_t ended = 0;
         !self->readers->bad && (ended = self->kernels->decode_lanes(self->readers));) {
        for (; ended; ended &= ended - 1)
            finish_piece(self, __builtin_ctzll(ended));
    }
}

static void decode_interleaved(decoding *self)
{
    fdl_codes_make(&self->readers->codes, self->frame);
    bool all_busy = begin_readers(self);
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

static bool allocate_readers(decoding *self, fdl_arena *scratch)
{
    const size_t count = (size_t)self->reader_count;
    const size_t overrun = (size_t)FDL_BIT_READER_BLOCKS * FDL_MAX_BLOCK_BYTES + FDL_ALIGNMENT;
    self->stream_capacity =
        FDL_ROUND_UP(self->plan->max_segment_size + sizeof(uint64_t), FDL_ALIGNMENT);
    fdl_bit_readers *readers = self->readers =
        fdl_arena_alloc(scratch, sizeof *readers + count * sizeof *readers->coefficients);
    if (!readers)
        return false;
    readers->bad = false;
    readers->codes.frame = self->frame;
    memset(readers->bits, 0, sizeof readers->bits);
    memset(readers->counts, 0, sizeof readers->counts);
    readers->stream = fdl_arena_alloc(scratch, count * self->stream_capacity + overrun);
    return readers->stream != NULL;
}

fdl_status fdl_blocks_decode(const fdl_kernels *kernels, const fdl_seek_plan *plan, fdl_bytes file,
                             fdl_arena *scratch, fdl_plane planes[3], fdl_error *error)
{
    decoding self = {kernels, plan, plan->frame, file, planes};
    self.in_lanes = kernels->decode_lanes && plan->count * plan->mcus.height >= MIN_LANE_SEGMENTS &&
                    plan->max_segment_size <= MAX_LANE_SEGMENT;
    self.reader_count = self.in_lanes ? FDL_LANES : FDL_BIT_READERS;
    if (!allocate_readers(&self, scratch) || !allocate_planes(&self, scratch))
        return fdl_fail_memory(error);
    make_strips(&self);
    lay_out(&self);
    if (self.in_lanes)
        decode_in_lanes(&self);
    else
        decode_interleaved(&self);
    return self.readers->bad ? fdl_fail(error, FDL_ERROR_DATA, FDL_SEEK_MISMATCH) : FDL_OK;
}
