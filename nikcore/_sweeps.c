/* Two functions of float32 arrays, each in one vectorised sweep where NumPy needs several: the cosine with the sine,
 * and a radial kernel. The module is optional: see sweeps.py. */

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
/* ln 2 in two parts, likewise. */
#define LN2_HIGH (355.0f / 512)
#define LN2_LOW ((float)(M_LN2 - LN2_HIGH))

/* Inlined code is compiled again for each instruction set that calls it. */
#define INLINE static inline __attribute__((always_inline))

INLINE uint32_t bits_of(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

INLINE float from_bits(uint32_t bits) {
    float value;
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
        angles[i] = from_bits(bits_of(r + r * s * odd) ^ sign);
        cosines[i] = from_bits(bits_of(1 + s * (-0.5f + s * even)) ^ sign);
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
INLINE Py_ssize_t waves(float *angles, float *cosines, Py_ssize_t count) {
    for (Py_ssize_t start = 0; start < count; start += STRIP) {
        Py_ssize_t length = count - start < STRIP ? count - start : STRIP;
        if (!are_moderate(angles + start, length))
            return start;
        by_series(angles + start, cosines + start, length);
    }
    return count;
}

/* x = k ln 2 + r with |r| <= ln 2 / 2, and 2^k is added to the exponent's bits. It needs -87 < x < 88. */
INLINE float exponential(float x) {
    float shifted = x * (float)M_LOG2E + ROUNDER, k = shifted - ROUNDER, r = x - k * LN2_HIGH - k * LN2_LOW;
    float series = 1 + r * (1 + r * (0.5f + r * (1.f / 6 + r * (1.f / 24 + r * (1.f / 120 + r * (1.f / 720))))));
    return from_bits(bits_of(series) + (bits_of(shifted) << 23));
}

INLINE float capped(float value, float highest) {
    uint32_t magnitude = bits_of(value) & INT32_MAX;
    return from_bits(magnitude < bits_of(highest) ? magnitude : bits_of(highest));
}

INLINE Py_ssize_t decays(float *squares, Py_ssize_t count, int gaussian, float c, float highest) {
    if (gaussian)
        for (Py_ssize_t i = 0; i < count; i++)
            squares[i] = exponential(-capped(squares[i], highest));
    else
        for (Py_ssize_t i = 0; i < count; i++)
            squares[i] = exponential(c - sqrtf(capped(squares[i], highest)));
    return count;
}

/* Defines name_widest, which calls name as compiled for the processor's widest vectors. */
#ifdef __x86_64__
#define WIDEST(name, parameters, arguments)                                                                            \
    __attribute__((target("avx512f,fma"))) static Py_ssize_t name##_512 parameters { return name arguments; }          \
    __attribute__((target("avx2,fma"))) static Py_ssize_t name##_256 parameters { return name arguments; }             \
    static Py_ssize_t name##_widest parameters {                                                                       \
        if (__builtin_cpu_supports("avx512f"))                                                                         \
            return name##_512 arguments;                                                                               \
        return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") ? name##_256 arguments : name arguments;\
    }
#else
#define WIDEST(name, parameters, arguments) static Py_ssize_t name##_widest parameters { return name arguments; }
#endif

WIDEST(waves, (float *angles, float *cosines, Py_ssize_t count), (angles, cosines, count))
WIDEST(decays, (float *x, Py_ssize_t count, int gaussian, float c, float highest), (x, count, gaussian, c, highest))

static PyObject *fill_waves(PyObject *module, PyObject *arguments) {
    Py_buffer array;
    if (!PyArg_ParseTuple(arguments, "w*", &array))
        return NULL;
    Py_ssize_t half = array.len / (2 * sizeof(float)), done;
    Py_BEGIN_ALLOW_THREADS
    done = waves_widest((float *)array.buf + half, array.buf, half);
    Py_END_ALLOW_THREADS
    PyBuffer_Release(&array);
    return PyLong_FromSsize_t(done);
}

static PyObject *fill_kernel(PyObject *module, PyObject *arguments) {
    Py_buffer array;
    int gaussian;
    float c, highest;
    if (!PyArg_ParseTuple(arguments, "w*pff", &array, &gaussian, &c, &highest))
        return NULL;
    Py_BEGIN_ALLOW_THREADS
    decays_widest(array.buf, array.len / sizeof(float), gaussian, c, highest);
    Py_END_ALLOW_THREADS
    PyBuffer_Release(&array);
    Py_RETURN_NONE;
}

static PyMethodDef functions[] = {
    {"fill_waves", fill_waves, METH_VARARGS, "Begin sweeps.fill_waves in float32, and return how many angles are done."},
    {"fill_kernel", fill_kernel, METH_VARARGS, "Do sweeps.fill_kernel, given the square at which to stop falling."},
    {NULL, NULL, 0, NULL},
};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_sweeps", .m_methods = functions};

PyMODINIT_FUNC PyInit__sweeps(void) { return PyModuleDef_Init(&definition); }
