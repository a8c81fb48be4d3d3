/* The cosine and sine of float32 angles in one vectorised sweep. NumPy reduces each angle twice, and takes several
 * times as long. The module is optional: see sincos.py. */

#define Py_LIMITED_API 0x030B0000
#include <Python.h>

#include <math.h>
#include <stdint.h>
#include <string.h>

#define STRIP 512
/* Adding it rounds a float to a whole number, whose parity is then the lowest bit. */
#define ROUNDER 12582912.0f
/* Pi in three parts. The first two are so short that their multiples are exact, up to the largest angle. */
#define PI_HIGH (201.0f / 64)
#define PI_MIDDLE (2029.0f / 2097152)
#define PI_LOW ((float)(M_PI - PI_HIGH - PI_MIDDLE))
#define LARGEST_ANGLE 16384.0f

/* Inlined code is compiled again for each instruction set that calls it. */
#define INLINE static inline __attribute__((always_inline))

INLINE uint32_t bits_of(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

INLINE float flipped(float value, uint32_t sign) {
    uint32_t bits = bits_of(value) ^ sign;
    memcpy(&value, &bits, sizeof bits);
    return value;
}

/* angle = k pi + r with |r| <= pi/2, where Taylor's series reach float32 precision. An odd k flips both signs. */
INLINE void by_series(float *restrict angles, float *restrict cosines, Py_ssize_t count) {
    for (Py_ssize_t i = 0; i < count; i++) {
        float shifted = angles[i] * (float)M_1_PI + ROUNDER, k = shifted - ROUNDER;
        float r = angles[i] - k * PI_HIGH - k * PI_MIDDLE - k * PI_LOW, s = r * r;
        float odd = -1.f / 6 + s * (1.f / 120 + s * (-1.f / 5040 + s * (1.f / 362880 + s * (-1.f / 39916800))));
        float even = 1.f / 24 + s * (-1.f / 720 + s * (1.f / 40320 + s * (-1.f / 3628800 + s * (1.f / 479001600))));
        uint32_t sign = bits_of(shifted) << 31;
        angles[i] = flipped(r + r * s * odd, sign);
        cosines[i] = flipped(1 + s * (-0.5f + s * even), sign);
    }
}

/* Magnitudes are ordered as their bits are, with NaN last, and compilers vectorise a maximum of integers. */
INLINE int are_moderate(const float *angles, Py_ssize_t count) {
    uint32_t largest = 0;
    for (Py_ssize_t i = 0; i < count; i++) {
        uint32_t magnitude = bits_of(angles[i]) & INT32_MAX;
        largest = magnitude > largest ? magnitude : largest;
    }
    return largest <= bits_of(LARGEST_ANGLE);
}

/* Sweeps strips for as long as their angles are moderate, and returns how many angles that was. */
INLINE Py_ssize_t sweep(float *angles, float *cosines, Py_ssize_t count) {
    for (Py_ssize_t start = 0; start < count; start += STRIP) {
        Py_ssize_t length = count - start < STRIP ? count - start : STRIP;
        if (!are_moderate(angles + start, length))
            return start;
        by_series(angles + start, cosines + start, length);
    }
    return count;
}

#ifdef __x86_64__
__attribute__((target("avx512f,fma"))) static Py_ssize_t sweep_avx512(float *angles, float *cosines, Py_ssize_t count) {
    return sweep(angles, cosines, count);
}

__attribute__((target("avx2,fma"))) static Py_ssize_t sweep_avx2(float *angles, float *cosines, Py_ssize_t count) {
    return sweep(angles, cosines, count);
}
#endif

static Py_ssize_t sweep_widest(float *angles, float *cosines, Py_ssize_t count) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f"))
        return sweep_avx512(angles, cosines, count);
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return sweep_avx2(angles, cosines, count);
#endif
    return sweep(angles, cosines, count);
}

static PyObject *fill(PyObject *module, PyObject *arguments) {
    Py_buffer waves;
    if (!PyArg_ParseTuple(arguments, "w*", &waves))
        return NULL;
    Py_ssize_t half = waves.len / (2 * sizeof(float)), done;
    Py_BEGIN_ALLOW_THREADS
    done = sweep_widest((float *)waves.buf + half, waves.buf, half);
    Py_END_ALLOW_THREADS
    PyBuffer_Release(&waves);
    return PyLong_FromSsize_t(done);
}

static PyMethodDef functions[] = {
    {"fill", fill, METH_VARARGS, "Begin sincos.fill_waves on a float32 buffer, and return how many angles are done."},
    {NULL, NULL, 0, NULL},
};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_sincos", .m_methods = functions};

PyMODINIT_FUNC PyInit__sincos(void) { return PyModuleDef_Init(&definition); }
