/* Each strand takes the next segment, and decodes it a piece at a time: as many MCUs as it has room
 * for, up to any restart marker. A piece's coefficients lie as the inverse DCT takes them, in a
 * strip for each row of blocks. */
#include "image/jpeg/blocks.h"

#include "core/base.h"
#include "core/error.h"
#include "image/jpeg/strands.h"

/* What a strand is working on. */
typedef struct task {
    int row;         /* within the plan */
    int column;      /* of the piece's first MCU */
    int length;      /* of the piece */
    int stop, end;   /* the columns at which the plan's MCUs and the segment end */
    uint64_t next;   /* the point after the segment */
    size_t last_bit; /* where that lies in the stream */
    int dc[3];
} task;

/* One row of an MCU's blocks. */
typedef struct strip {
    int component, across;
    int top;   /* in the MCU's samples of that component */
    int start; /* in a strand's coefficients */
} strip;

typedef struct decoding {
    const fdl_kernels *kernels;
    const fdl_seek_plan *plan;
    const fdl_jpeg_frame *frame;
    fdl_bytes file;
    fdl_plane *planes;
    int most_mcus, strip_count;
    strip strips[4];
    uint8_t block_components[FDL_STRAND_BLOCKS];

    fdl_strands *strands;
    size_t room; /* for each strand in their stream */
    task tasks[FDL_STRANDS];
    int row, segment; /* the next to begin */
} decoding;

static void make_strips(decoding *self)
{
    const fdl_jpeg_frame *frame = self->frame;
    self->most_mcus = FDL_STRAND_BLOCKS / frame->mcu_blocks;
    self->strip_count = frame->down + frame->components - 1;
    for (int i = 0, start = 0; i < self->strip_count; i++) {
        self->strips[i] = i < frame->down ? (strip){0, frame->across, 8 * i, start}
                                          : (strip){i - frame->down + 1, 1, 0, start};
        start += 64 * self->strips[i].across * self->most_mcus;
    }
}

/* Two neighbouring blocks share each row of 16 coefficients. */
static void lay_out_block(decoding *self, int block, const strip *own, int column)
{
    static const uint16_t zigzag[] = FDL_ZIGZAG;
    const int start = own->start + column / 2 * 128 + column % 2 * 8;
    const size_t count = 64 * (size_t)(block + 1);
    uint16_t *places = self->strands->places + count, *tables = self->strands->tables + count;
    for (int i = 0; i < 64; i++) {
        places[i] = (uint16_t)(start + zigzag[i] + (zigzag[i] & ~7));
        tables[i] = (uint16_t)(self->frame->ac_tables[own->component] << FDL_CODE_BITS);
    }
    tables[-1] = (uint16_t)(self->frame->dc_tables[own->component] << FDL_CODE_BITS);
    self->block_components[block] = (uint8_t)own->component;
}

static void lay_out(decoding *self)
{
    int block = 0;
    for (int mcu = 0; mcu < FDL_MIN(self->most_mcus, self->plan->spacing); mcu++)
        for (const strip *own = self->strips; own < self->strips + self->strip_count; own++)
            for (int i = 0; i < own->across; i++)
                lay_out_block(self, block++, own, mcu * own->across + i);
    memset(self->strands->places + 64 * (size_t)(block + 1), 0, 64 * sizeof(uint16_t));
    memset(self->strands->coefficients, 0, sizeof self->strands->coefficients);
}

static int mcu_number(const decoding *self, const task *own)
{
    return (self->plan->mcus.y + own->row) * self->frame->mcu_columns + own->column;
}

static void begin_piece(decoding *self, int strand)
{
    task *own = &self->tasks[strand];
    const int interval = self->frame->restart_interval;
    own->length = FDL_MIN(own->stop - own->column, self->most_mcus);
    if (interval)
        own->length = FDL_MIN(own->length, interval - mcu_number(self, own) % interval);
    self->strands->counts[strand] = FDL_STRAND_START;
    self->strands->ends[strand] =
        FDL_STRAND_START + 64 * (size_t)(own->length * self->frame->mcu_blocks);
}

/* Restart markers are left out too. */
static size_t copy_segment(decoding *self, uint64_t from, uint64_t to, uint8_t *room)
{
    const uint8_t *next = self->file.data + fdl_seek_byte(from);
    const uint8_t *end = self->file.data + fdl_seek_end(to);
    uint8_t *copied = fdl_unstuff(&next, end, room);
    while (next < end) {
        self->strands->bad |= !fdl_is_restart(next[1]);
        next += 2;
        copied = fdl_unstuff(&next, end, copied);
    }
    memset(copied, 0, sizeof(uint64_t));
    return (size_t)(copied - room);
}

/* False if none is left. */
static bool begin_segment(decoding *self, int strand)
{
    const fdl_seek_plan *plan = self->plan;
    task *own = &self->tasks[strand];
    own->length = 0;
    if (self->row == plan->mcus.height)
        return false;
    const uint64_t point = fdl_seek_point(plan, self->row, self->segment);
    *own = (task){self->row, (plan->first + self->segment) * plan->spacing,
                  .next = fdl_seek_point(plan, self->row, self->segment + 1),
                  .dc = {fdl_seek_dc(point, 0), fdl_seek_dc(point, 1), fdl_seek_dc(point, 2)}};
    own->end = FDL_MIN(own->column + plan->spacing, self->frame->mcu_columns);
    own->stop = FDL_MIN(own->end, plan->mcus.x + plan->mcus.width);
    if (++self->segment == plan->count) {
        self->segment = 0;
        self->row++;
    }

    const size_t start = (size_t)strand * self->room;
    const size_t size = copy_segment(self, point, own->next, self->strands->stream + start);
    fdl_strand_move(self->strands, strand, 8 * start + (size_t)fdl_seek_bit(point));
    own->last_bit = 8 * (start + size) - FDL_MIN((size_t)(-fdl_seek_bit(own->next) & 7), 8 * size);
    begin_piece(self, strand);
    return true;
}

static void transform_piece(const decoding *self, task *own, int16_t *coefficients)
{
    const fdl_seek_plan *plan = self->plan;
    for (int block = 0; block < own->length * self->frame->mcu_blocks; block++) {
        int16_t *dc = &coefficients[self->strands->places[64 * (size_t)(block + 1)]];
        int *predictor = &own->dc[self->block_components[block]];
        *predictor = *dc = (int16_t)(*predictor + *dc);
    }
    const int unwanted = FDL_CLAMP(plan->mcus.x - own->column, 0, own->length);
    const int column = own->column - plan->first * plan->spacing;
    for (const strip *at = self->strips; at < self->strips + self->strip_count; at++) {
        const fdl_plane *plane = &self->planes[at->component];
        const size_t skipped = (size_t)(unwanted * at->across & ~1);
        const int top = 8 * own->row * (at->component == 0 ? self->frame->down : 1) + at->top;
        if (skipped > 0)
            memset(coefficients + at->start, 0, 64 * skipped * sizeof *coefficients);
        self->kernels->inverse_dct(coefficients + at->start + 64 * skipped,
                                   (size_t)(own->length * at->across) - skipped,
                                   self->frame->steps[at->component],
                                   plane->samples + (size_t)top * plane->stride +
                                       8 * ((size_t)(column * at->across) + skipped),
                                   plane->stride);
    }
}

/* False once the strand has nothing more to do. */
static bool finish_piece(decoding *self, int strand)
{
    const fdl_jpeg_frame *frame = self->frame;
    fdl_strands *strands = self->strands;
    task *own = &self->tasks[strand];
    size_t position = fdl_strand_position(strands, strand);
    transform_piece(self, own, strands->coefficients[strand]);
    own->column += own->length;
    const int mcu = mcu_number(self, own);
    if ((frame->restart_interval && mcu % frame->restart_interval == 0) ||
        mcu == frame->mcu_columns * frame->mcu_rows) {
        position = FDL_ROUND_UP(position, 8);
        fdl_strand_move(strands, strand, position);
        memset(own->dc, 0, sizeof own->dc);
    }

    strands->bad |= position > own->last_bit || strands->counts[strand] != strands->ends[strand];
    for (int i = 0; own->column == own->end && i < 3; i++)
        strands->bad |= position != own->last_bit || own->dc[i] != fdl_seek_dc(own->next, i);
    if (strands->bad)
        return false;
    if (own->column == own->stop)
        return begin_segment(self, strand);
    begin_piece(self, strand);
    return true;
}

static void decode_segments(decoding *self)
{
    bool all_busy = true;
    for (int strand = 0; strand < FDL_STRANDS; strand++)
        all_busy &= begin_segment(self, strand);
    while (all_busy)
        all_busy = finish_piece(self, self->kernels->run_strands(self->strands));
    for (int strand = 0; strand < FDL_STRANDS; strand++) {
        while (self->tasks[strand].length > 0 && !self->strands->bad)
            finish_piece(self, fdl_strands_run(self->strands, strand, 1));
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
    const size_t overrun = (size_t)FDL_STRAND_BLOCKS * FDL_MAX_BLOCK_BYTES + 2 * sizeof(uint64_t);
    self.room = FDL_ROUND_UP(plan->largest + sizeof(uint64_t), FDL_ALIGNMENT);
    self.strands =
        fdl_arena_alloc(scratch, sizeof *self.strands + FDL_STRANDS * self.room + overrun);
    if (!self.strands || !allocate_planes(&self, scratch))
        return fdl_fail_memory(error);
    self.strands->bad = false;
    fdl_codes_make(&self.strands->codes, self.frame);
    make_strips(&self);
    lay_out(&self);
    decode_segments(&self);
    return self.strands->bad ? fdl_fail(error, FDL_ERROR_DATA, FDL_SEEK_MISMATCH) : FDL_OK;
}
