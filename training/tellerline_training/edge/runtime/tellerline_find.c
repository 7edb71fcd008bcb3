/* SPDX-License-Identifier: Apache-2.0 */
/* Finds a note on a dark background: scans inwards from each side, and fits a line to each edge.
 * A probe is one scan line, and its depth is the distance from the side to the edge. */
#include "tellerline_stages.h"

#define PROBE_COUNT 8
#define MIN_PAPER_LEVEL 24
#define MAX_EDGE_DEVIATION 384 /* Of an inlier from the fitted line, in 1/256 of a pixel at a width of 128. */
#define LAST_ROW ((TL_HEIGHT - 1) * TL_WIDTH)

/* A side of the frame starts at `origin`, runs for `length` steps of `parallel_stride`, and is
 * scanned for up to `max_depth` steps of `inward_stride`. */
typedef struct {
    int32_t origin;
    int32_t parallel_stride;
    int32_t length;
    int32_t inward_stride;
    int32_t max_depth;
} frame_side;

typedef struct {
    int32_t centre_depth;
    int32_t slope; /* The change of depth from one end of the side to the other. */
} edge;

static int32_t get_brightness(const uint8_t *image, int32_t pixel)
{
#if TL_CHANNELS == 3
    const uint8_t *colour = &image[3 * pixel];
    return ((int32_t)colour[0] + (2 * (int32_t)colour[1]) + (int32_t)colour[2] + 2) / 4;
#else
    return (int32_t)image[pixel];
#endif
}

/* Sorts `values`, and returns their median. `count` is even. */
static int32_t compute_median(int32_t *values, int32_t count)
{
    for (int32_t i = 1; i < count; i++) {
        const int32_t value = values[i];
        int32_t j = i;
        while ((j > 0) && (values[j - 1] > value)) {
            values[j] = values[j - 1];
            j--;
        }
        values[j] = value;
    }
    return (values[(count / 2) - 1] + values[count / 2]) >> 1;
}

/* Returns the depth at which `probe` first reaches `threshold`, in 1/256 of a pixel. */
static int32_t measure_depth(const uint8_t *image, int32_t threshold, const frame_side *side, int32_t probe)
{
    int32_t pixel = side->origin + (side->parallel_stride * ((side->length * ((2 * probe) + 3)) / ((2 * PROBE_COUNT) + 4)));
    int32_t depth = 0;
    int32_t previous = 0;
    int32_t current = get_brightness(image, pixel);
    while ((current < threshold) && (depth < side->max_depth)) {
        previous = current;
        pixel += side->inward_stride;
        current = get_brightness(image, pixel);
        depth++;
    }
    if (current < threshold) {
        depth = (2 + (probe % 2)) * 256 * side->max_depth; /* Failed probes never form a straight line. */
    } else {
        depth = (depth == 0) ? 0 : (((256 * depth) + 128) - ((256 * (current - threshold)) / (current - previous)));
    }
    return depth;
}

/* Returns whether the edge is straight. Medians tolerate a few outliers, at a fold, a tear or dark print. */
static bool fit_edge(const uint8_t *image, int32_t threshold, const frame_side *side, edge *result)
{
    int32_t depths[PROBE_COUNT];
    int32_t rises[PROBE_COUNT / 2];
    for (int32_t probe = 0; probe < PROBE_COUNT; probe++) {
        depths[probe] = measure_depth(image, threshold, side, probe);
    }
    for (int32_t probe = 0; probe < (PROBE_COUNT / 2); probe++) {
        rises[probe] = depths[probe + (PROBE_COUNT / 2)] - depths[probe];
    }
    const int32_t rise = compute_median(rises, PROBE_COUNT / 2);
    for (int32_t probe = 0; probe < PROBE_COUNT; probe++) {
        depths[probe] -= (rise * (((2 * probe) - PROBE_COUNT) + 1)) >> 3;
    }
    result->centre_depth = compute_median(depths, PROBE_COUNT);
    result->slope = (rise * (PROBE_COUNT + 2)) >> 2;
    int32_t inlier_count = 0;
    for (int32_t probe = 0; probe < PROBE_COUNT; probe++) {
        if (tl_abs(depths[probe] - result->centre_depth) <= ((MAX_EDGE_DEVIATION * TL_WIDTH) / 128)) {
            inlier_count++;
        }
    }
    const int32_t slope_magnitude = tl_abs(result->slope);
    return (inlier_count > (PROBE_COUNT / 2)) && (result->centre_depth < (256 * side->max_depth))
           && (slope_magnitude < (256 * side->max_depth));
}

static int32_t compute_depth(const edge *line, int32_t position, int32_t length)
{
    return line->centre_depth + (((line->slope >> 2) * ((position - (128 * length)) / length)) >> 6);
}

/* Returns the brightness between the background's and the paper's, or 0 if the frame is dark. */
static int32_t compute_threshold(const uint8_t *image)
{
    int32_t background = 255;
    int32_t paper = 0;
    for (int32_t corner = 0; corner < 4; corner++) {
        const int32_t pixel = ((corner % 2) * (TL_WIDTH - 1)) + ((corner / 2) * LAST_ROW);
        background = tl_clamp(get_brightness(image, pixel), 0, background);
    }
    for (int32_t row = 2; row < 6; row++) {
        for (int32_t column = 2; column < 10; column++) {
            paper += get_brightness(image, (((TL_HEIGHT * row) / 7) * TL_WIDTH) + ((TL_WIDTH * column) / 11));
        }
    }
    paper /= 32;
    if ((2 * background) > paper) {
        background = 0; /* The note covers all four corners of the frame. */
    }
    return (paper < MIN_PAPER_LEVEL) ? 0 : (background + (((paper - background) * 3) / 8) + 1);
}

bool tl_find_corners(const uint8_t *image, tl_point corners[4])
{
    /* The top, the bottom, the left and the right. */
    static const frame_side sides[4] = {
        {0, 1, TL_WIDTH, TL_WIDTH, TL_HEIGHT / 3},
        {LAST_ROW, 1, TL_WIDTH, -TL_WIDTH, TL_HEIGHT / 3},
        {0, TL_WIDTH, TL_HEIGHT, 1, TL_WIDTH / 5},
        {TL_WIDTH - 1, TL_WIDTH, TL_HEIGHT, -1, TL_WIDTH / 5},
    };
    const int32_t threshold = compute_threshold(image);
    edge edges[4];
    bool is_whole = threshold > 0;
    for (int32_t side = 0; (side < 4) && is_whole; side++) {
        is_whole = fit_edge(image, threshold, &sides[side], &edges[side]);
    }
    for (int32_t corner = 0; (corner < 4) && is_whole; corner++) {
        const bool is_right = (corner == 1) || (corner == 2);
        const bool is_bottom = corner >= 2;
        int32_t x = 0;
        int32_t y = 128 * TL_HEIGHT;
        for (int32_t iteration = 0; iteration < 2; iteration++) {
            x = compute_depth(&edges[is_right ? 3 : 2], y, TL_HEIGHT);
            x = is_right ? ((256 * TL_WIDTH) - x) : x;
            y = compute_depth(&edges[is_bottom ? 1 : 0], x, TL_WIDTH);
            y = is_bottom ? ((256 * TL_HEIGHT) - y) : y;
        }
        corners[corner].x = x;
        corners[corner].y = y;
    }
    return is_whole;
}
