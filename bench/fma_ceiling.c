/* Measures the most arithmetic that this machine can do: independent chains of the widest fused
 * multiply-add, on each core that Keel would use, touching no memory. Prints one JSON object. */
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/machine.h"

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

enum { PASSES = 20000000, TRIALS = 20 };

#define UNROLL _Pragma("GCC unroll 32")

/* The body of a function that runs `chains` chains in registers and returns the operations done.
 * There are enough to fill every FMA unit's pipeline. The empty asm keeps each step in the code. */
#define BURN(vector, splat, fma, chains, registers)                                                \
    vector x[chains], half = splat(0.5f);                                                          \
    UNROLL for (int i = 0; i < (chains); i++) x[i] = splat((float)i);                              \
    for (int pass = 0; pass < PASSES; pass++) {                                                    \
        UNROLL for (int i = 0; i < (chains); i++) {                                                \
            vector next = fma(x[i], half, half);                                                   \
            __asm__ volatile("" : "+" registers(next));                                            \
            x[i] = next;                                                                           \
        }                                                                                          \
    }                                                                                              \
    return 2.0 * PASSES * (chains) * sizeof(vector) / sizeof(float)

#if defined(__x86_64__)
__attribute__((target("avx512f"))) static double burn_avx512(void) {
    BURN(__m512, _mm512_set1_ps, _mm512_fmadd_ps, 14, "v");
}

__attribute__((target("avx2,fma"))) static double burn_avx2(void) {
    BURN(__m256, _mm256_set1_ps, _mm256_fmadd_ps, 14, "x");
}
#elif defined(__aarch64__)
static double burn_neon(void) {
    BURN(float32x4_t, vdupq_n_f32, vfmaq_f32, 24, "w");
}
#endif

typedef struct instruction_set {
    const char *name;
    double (*burn)(void); /* NULL on a CPU without a vector FMA */
} instruction_set;

static instruction_set widest_set(void) {
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx512f")) return (instruction_set){"avx512", burn_avx512};
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return (instruction_set){"avx2", burn_avx2};
#elif defined(__aarch64__)
    return (instruction_set){"neon", burn_neon};
#endif
    return (instruction_set){0};
}

typedef struct worker {
    pthread_t thread;
    double (*burn)(void);
    double operations;
} worker;

static void *work(void *context) {
    worker *w = context;
    w->operations = w->burn();
    return NULL;
}

/* Operations a second with all workers at once; 0 if one cannot start. */
static double trial(worker *workers, int count) {
    double start = machine_seconds(), operations = 0;
    int started = 0;
    while (started < count &&
           pthread_create(&workers[started].thread, NULL, work, &workers[started]) == 0)
        started++;
    for (int i = 0; i < started; i++) {
        pthread_join(workers[i].thread, NULL);
        operations += workers[i].operations;
    }
    return started == count ? operations / (machine_seconds() - start) : 0;
}

static double best_rate(instruction_set set, int cores) {
    worker *workers = calloc((size_t)cores, sizeof *workers);
    if (!workers) return 0;
    for (int i = 0; i < cores; i++) workers[i].burn = set.burn;
    double best = 0;
    for (int i = 0; i < TRIALS; i++) best = fmax(best, trial(workers, cores));
    free(workers);
    return best;
}

int main(void) {
    instruction_set set = widest_set();
    int cores = machine_cores();
    double rate = set.burn ? best_rate(set, cores) : 0;
    if (rate == 0) {
        (void)fputs(set.burn ? "cannot start threads\n" : "this CPU has no vector FMA\n", stderr);
        return EXIT_FAILURE;
    }
    printf("{\"isa\": \"%s\", \"cores\": %d, \"flops\": %.0f}\n", set.name, cores, rate);
    return EXIT_SUCCESS;
}
