#include "formats/json/kernels.h"

const fdl_json_kernels *fdl_json_kernels_for(fdl_isa isa)
{
#ifdef __x86_64__
    if (isa >= FDL_ISA_AVX2)
        return isa >= FDL_ISA_AVX512 ? &fdl_json_kernels_avx512 : &fdl_json_kernels_avx2;
#endif
    return &fdl_json_kernels_c;
}

char *fdl_json_write_escaped(char c, char *to)
{
    static const char letters[128] = {['"'] = '"',  ['\\'] = '\\', ['\b'] = 'b', ['\f'] = 'f',
                                      ['\n'] = 'n', ['\r'] = 'r',  ['\t'] = 't'};
    if (c != '"' && c != '\\' && (uint8_t)c >= ' ') {
        *to++ = c;
    } else if (letters[(uint8_t)c]) {
        *to++ = '\\';
        *to++ = letters[(uint8_t)c];
    } else {
        to = mempcpy(to, "\\u00", 4);
        *to++ = (char)('0' + (c >> 4));
        *to++ = "0123456789ABCDEF"[c & 15];
    }
    return to;
}
