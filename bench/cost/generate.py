"""Generates sources of a given size for scalability tests. Each defines a function `work`."""

import random

_OPERATORS = "+-^*|"


def generate_functions(count: int, attribute: str) -> str:
    """Return `count` small functions; those with an even index have a vectorizable loop."""
    definitions = []
    for index in range(count):
        name = f"work{index or ''}"
        operator = _OPERATORS[index % len(_OPERATORS)]
        if index % 2:
            body = f"  if (size > {index})\n    out[{index}] = in[size] {operator} {index};"
        else:
            body = (
                "  for (int i = 0; i < size; i++)\n"
                f"    out[i] = (in[i] * {index + 3}) {operator} (in[i] >> {index % 7 + 1});"
            )
        signature = f"void {name}(unsigned *restrict out,\n    const unsigned *in, int size)"
        definitions.append(f"{attribute}\n{signature}\n{{\n{body}\n}}\n")
    return "\n".join(definitions)


def generate_blocks(count: int, attribute: str) -> str:
    """Return one function of about `count` basic blocks: a loop around a chain of branches."""
    rng = random.Random(0)
    lines = ["unsigned step(unsigned);", attribute, "unsigned work(unsigned *v, unsigned x) {"]
    lines.append("  do {")
    # Each if-else adds three blocks. The call and the store prevent if-conversion.
    for index in range(count // 3):
        source, target = rng.randrange(64), rng.randrange(64)
        lines.append(f"    if (v[{source}] > x) x = step(x {rng.choice(_OPERATORS)} {index + 2});")
        lines.append(f"    else v[{target}] += x;")
    return "\n".join([*lines, "  } while (x & 1);", "  return x;", "}", ""])


def generate_loops(count: int, attribute: str) -> str:
    """Return one function with `count` consecutive vectorizable loops."""
    lines = [attribute, "void work(unsigned *restrict out, const unsigned *in, const int *sizes) {"]
    for index in range(count):
        lines.append(f"  for (int i = 0, size = sizes[{index}]; i < size; i++)")
        lines.append(f"    out[i] += in[i + {index}] * {index + 3};")
    return "\n".join([*lines, "}", ""])


def generate_templates(count: int, attribute: str) -> str:
    """Return C++ that instantiates standard containers and algorithms for `count` types."""
    calls = "".join(f"  sum += summarize<{index}>(values, size);\n" for index in range(count))
    return f"""\
#include <algorithm>
#include <map>
#include <numeric>
#include <vector>

template <int N> struct Sample {{ int key; int weight[N % 3 + 1]; }};

template <int N> {attribute} long summarize(const int *values, int size) {{
  std::vector<Sample<N>> samples;
  for (int i = 0; i < size; i++)
    samples.push_back({{values[i] * (N + 3), {{i}}}});
  std::sort(samples.begin(), samples.end(), [](auto &a, auto &b) {{ return a.key < b.key + N; }});
  std::map<int, Sample<N>> by_key;
  for (auto &sample : samples)
    by_key[sample.key] = sample;
  return std::accumulate(samples.begin(), samples.end(), long(by_key.size()),
                         [](long sum, auto &sample) {{ return sum + sample.weight[0]; }});
}}

extern "C" {attribute} long work(const int *values, int size) {{
  long sum = 0;
{calls}  return sum;
}}
"""
