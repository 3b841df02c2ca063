/* random_grayscale.c's step, with the weights of image/kernels/augment_loops.h. */
void make_pixel(const step_input *input, int x, int y, element *pixel)
{
    int grey = read_element(input, x, y, 0);
    if (channels == 3)
        grey = (77 * grey + 150 * read_element(input, x, y, 1) + 29 * read_element(input, x, y, 2) +
                128) >>
               8;
    for (int c = 0; c < channels; c++)
        pixel[c] = grey;
}
