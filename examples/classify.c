/* Names what a picture shows, with a model that was exported as net.o. docs/export.md has the steps.
 *
 *     cc classify.c net.o -lpthread -lm -o classify
 *     ./classify picture.ppm
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "net.h"

#if NET_INPUT_COUNT != 1 || NET_OUTPUT_COUNT != 1
#error "a classifier has one input and one output"
#endif

typedef struct {
    int width, height;
    unsigned char *rgb;
} picture;

static void fail(const char *message) {
    fprintf(stderr, "%s\n", message);
    exit(1);
}

/* A number in the heading of a PPM file, and the one space after it. Comments may come before it. */
static int read_number(FILE *file) {
    int number = 0;
    char hash[2];
    while (fscanf(file, " %1[#]", hash) == 1)
        if (fscanf(file, "%*[^\n]") == EOF) break;
    return fscanf(file, "%5d", &number) == 1 && fgetc(file) != EOF ? number : 0;
}

/* A binary PPM file, which needs no library. */
static picture read_picture(const char *path) {
    FILE *file = fopen(path, "rb");
    if (!file) fail("cannot open the picture");
    if (fgetc(file) != 'P' || fgetc(file) != '6') fail("the picture must be a binary PPM file in colour");
    picture image;
    image.width = read_number(file);
    image.height = read_number(file);
    if (image.width < 1 || image.width > 16384 || image.height < 1 || image.height > 16384 || read_number(file) != 255)
        fail("the picture must have 8 bits for each colour, and at most 16,384 pixels a side");
    size_t pixels = (size_t)image.width * image.height;
    image.rgb = malloc(3 * pixels);
    if (!image.rgb || fread(image.rgb, 3, pixels, file) != pixels) fail("cannot read the picture's pixels");
    fclose(file);
    return image;
}

enum { RED, GREEN, BLUE, GREY };

/* The mean colour of the part of the picture that falls on one pixel of the input. */
static void resample(picture image, int y, int x, int height, int width, int mean[4]) {
    int top = y * image.height / height, bottom = ((y + 1) * image.height + height - 1) / height;
    int left = x * image.width / width, right = ((x + 1) * image.width + width - 1) / width;
    double sums[3] = {0, 0, 0}, share = 1.0 / ((bottom - top) * (right - left));
    for (int row = top; row < bottom; row++)
        for (int column = left; column < right; column++) {
            const unsigned char *rgb = image.rgb + 3 * (row * image.width + column);
            sums[RED] += rgb[RED], sums[GREEN] += rgb[GREEN], sums[BLUE] += rgb[BLUE];
        }
    for (int colour = RED; colour <= BLUE; colour++) mean[colour] = sums[colour] * share + 0.5;
    mean[GREY] = (299 * mean[RED] + 587 * mean[GREEN] + 114 * mean[BLUE] + 500) / 1000;
}

/* From a pixel between 0 and 255 to what the input stores. */
static net_input_0_t stored(int pixel, int channel) {
    const net_tensor *input = &net_inputs[0];
    int is_float = strcmp(input->type, "float32") == 0;
    float lowest = strcmp(input->type, "int8") == 0 ? -128 : 0;
    if (!is_float && sizeof(net_input_0_t) != 1) fail("the input must hold float32 or 8-bit values");
    if (input->invert) pixel = 255 - pixel;
    if (!input->mean_count) { /* Pixels fill the range of a byte that stands for 0 to 1, -1 to 1 or 0 to 255. */
        if (is_float || (input->scale_count && input->scales[0] * (lowest - input->zero_points[0]) < -1.1f))
            fail("the model does not say how it scales pixels; export it again with --pixels");
        return pixel + lowest;
    }
    float real = (pixel - input->means[channel % input->mean_count]) / input->stds[channel % input->mean_count];
    if (is_float) return real;
    float steps = input->scale_count ? real / input->scales[0] + input->zero_points[0] : real;
    return fminf(fmaxf(rintf(steps), lowest), lowest + 255);
}

static void fill(net_input_0_t *input, picture image) {
    const size_t *shape = net_inputs[0].shape;
    if (net_inputs[0].rank != 4 || shape[0] != 1) fail("the input must be one picture");
    int planar = shape[3] > 3; /* Channels come first in most ONNX models, and last in TfLite's. */
    int channels = shape[planar ? 1 : 3], height = shape[1 + planar], width = shape[2 + planar];
    if (channels != 1 && channels != 3) fail("the input must have one channel or three");
    net_input_0_t table[3][256];
    for (int channel = 0; channel < channels; channel++)
        for (int pixel = 0; pixel < 256; pixel++) table[channel][pixel] = stored(pixel, channel);

    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++) {
            int mean[4];
            resample(image, y, x, height, width, mean);
            for (int channel = 0; channel < channels; channel++) {
                int colour = channels == 1 ? GREY : net_inputs[0].bgr ? BLUE - channel : channel;
                int place = planar ? (channel * height + y) * width + x : (y * width + x) * channels + channel;
                input[place] = table[channel][mean[colour]];
            }
        }
}

int main(int argc, char **argv) {
    static net_input_0_t input[NET_INPUT_0_ELEMENTS];
    static net_output_0_t scores[NET_OUTPUT_0_ELEMENTS];
    if (argc != 2) fail("usage: classify PICTURE.ppm");
    picture image = read_picture(argv[1]);
    fill(input, image);
    free(image.rgb);

    net *model = net_create(0);
    if (!model) fail(net_supported() ? "out of memory" : "this CPU cannot run code for " NET_CPU);
    const void *inputs[] = {input};
    void *outputs[] = {scores};
    if (net_run(model, inputs, outputs)) fail(net_error_text(model));
    net_destroy(model);

    int best = 0;
    for (int number = 1; number < NET_OUTPUT_0_ELEMENTS; number++)
        if (scores[number] > scores[best]) best = number;
    printf("class %d %s\n", best, best < net_outputs[0].label_count ? net_outputs[0].labels[best] : "");
}
