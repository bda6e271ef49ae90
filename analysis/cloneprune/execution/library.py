"""The callees that run for real, as their results depend only on their arguments.

toolchain/runner.py links them into the runner, in this order.
"""

_MATH_FUNCTIONS = """
    acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp exp10 exp2 expm1
    fabs fdim floor fma fmax fmin fmod frexp hypot ilogb ldexp llrint llround log log10 log1p log2
    logb lrint lround modf nearbyint nextafter pow remainder rint round scalbn sin sincos sinh sqrt
    tan tanh tgamma trunc cabs carg cexp clog cpow csqrt
"""
_SUPPORT_FUNCTIONS = """
    __powisf2 __powidf2 __mulsc3 __muldc3 __divsc3 __divdc3 __popcountdi2 __paritydi2 __clrsbdi2
    __divti3 __udivti3 __modti3 __umodti3 __floattisf __floattidf __floatuntisf __floatuntidf
    __fixsfti __fixdfti __fixunssfti __fixunsdfti __extendhftf2 __trunctfhf2 __addtf3 __subtf3
    __multf3 __divtf3 __eqtf2 __netf2 __lttf2 __letf2 __gttf2 __getf2 __unordtf2 __extendsftf2
    __extenddftf2 __trunctfsf2 __trunctfdf2 __floatsitf __floatditf __fixtfsi __fixtfdi
    strlen memcmp memchr
"""
_X86_FUNCTIONS = "__extendhfsf2 __truncsfhf2 __truncdfhf2"
# The runner's own wrappers, which bound the size.
_WRAPPERS = {
    **dict.fromkeys(("memcpy", "memmove", "__memcpy_chk", "__memmove_chk"), "metered_memmove"),
    **dict.fromkeys(("memset", "__memset_chk"), "metered_memset"),
    "mempcpy": "metered_mempcpy",
}


def list_library_functions(architecture: str) -> dict[str, str]:
    """Maps each symbol to the function that implements it in the runner."""
    names = [name + suffix for name in _MATH_FUNCTIONS.split() for suffix in ("", "f", "l")]
    names += (_SUPPORT_FUNCTIONS + _X86_FUNCTIONS * (architecture == "x86-64")).split()
    return {name: name for name in names} | _WRAPPERS
