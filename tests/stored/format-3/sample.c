/* The source of the report and plan beside it, which later releases must still read. Made with:
   gcc -O3 -c sample.c $(cloneprune flags --prune --auto x86-64-v3 --report .) */
#define CLONED __attribute__((target_clones("default", "popcnt")))

struct meter { int peak; float level; };
void complain(const char *);

CLONED int count_bits(unsigned long word) { return __builtin_popcountl(word); }

CLONED void decay(struct meter *meter, int mode)
{
    switch (mode) {
    case 1: meter->level *= 0.1f; break;
    case 3 ... 5: meter->peak--; break;
    case 7: meter->peak = 0; break;
    case 8: meter->level = 2; break;
    default: complain("no such mode");
    }
}

void square(int *values)
{
    for (int i = 0; i < 4096; i++)
        values[i] *= values[i];
}

int one(void) { return 1; }
