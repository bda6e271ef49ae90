"""The benchmark programs, and the commands that build them without hand-written SIMD."""

from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

DRIVERS = Path(__file__).parents[1] / "drivers"
# Values of the drivers' VARIANT argument. Plans and profiles are created from the training input.
MEASURED_INPUT = "0"
TRAINING_INPUT = "1"
# The approximate slowdown under QEMU. Emulated runs divide `repeats` by this factor.
EMULATION_SLOWDOWN = 10


class ProgramLanguage(Enum):
    C = auto()
    CXX = auto()
    FORTRAN = auto()


@dataclass(frozen=True)
class BenchmarkProgram:
    """A library from a Debian source package, driven by `drivers/<name>.c` or `.cc`.

    The commands run in a shell at the top of a copy of the package, with CC, CXX, FC, DRIVERS
    and HOST (a GNU triplet) set. Paths are relative to that directory.
    """

    name: str
    package: str
    make: str
    library: str
    includes: tuple[str, ...]
    # The number of calls of the driver's run() that takes about half a second.
    repeats: int
    configure: str = "true"
    flags: tuple[str, ...] = ()
    language: ProgramLanguage = ProgramLanguage.C
    # Held-out programs must never be profiled or used to tune heuristics, so that they measure
    # generalization.
    is_held_out: bool = False


_AUTOCONF = './configure --host="$HOST" --disable-shared --disable-dependency-tracking'
_CMAKE = (
    "cmake -G 'Unix Makefiles' -B build -DCMAKE_SYSTEM_NAME=Linux -DBUILD_SHARED_LIBS=0"
    ' -DCMAKE_SYSTEM_PROCESSOR="${HOST%%-*}" -DCMAKE_INSTALL_PREFIX=/usr'
)

PROGRAMS = {
    program.name: program
    for program in (
        BenchmarkProgram(
            "opus",
            "opus",
            make='make -f Makefile.unix CC="$CC" lib',
            library="libopus.a",
            includes=("include",),
            repeats=10,
        ),
        BenchmarkProgram(
            "libwebp",
            "libwebp",
            configure=f"{_AUTOCONF} --disable-sse2 --disable-sse4.1 --disable-neon"
            " --disable-threading --disable-libwebpdemux",
            make="make -C sharpyuv && make -C src",
            library="src/.libs/libwebp.a",
            includes=("src",),
            repeats=8,
        ),
        BenchmarkProgram(
            "x264",
            "x264",
            configure='./configure --host="$HOST" --enable-static --enable-pic --bit-depth=8'
            " --disable-asm --disable-cli --disable-opencl --disable-thread"
            # x264 disables the vectorizer because it relies on hand-written assembly.
            " && sed -i s/-fno-tree-vectorize// config.mak",
            make="make libx264.a",
            library="libx264.a",
            includes=(".",),
            repeats=4,
        ),
        BenchmarkProgram(
            "zlib",
            "zlib",
            configure="./configure --static",
            make="make libz.a",
            library="libz.a",
            includes=(".",),
            repeats=36,
        ),
        BenchmarkProgram(
            "stb",
            "libstb",
            make="make libstb.a OBJS='stb_image.o stb_image_write.o stb_image_resize.o stb_dxt.o'",
            library="libstb.a",
            includes=(".",),
            repeats=13,
            flags=("-DSTBI_NO_SIMD", "-include", "string.h"),
        ),
        BenchmarkProgram(
            "cblas",
            "gsl",
            configure=f"{_AUTOCONF} && make -C gsl",
            make="make -C cblas",
            library="cblas/.libs/libgslcblas.a",
            includes=(".", "cblas"),
            repeats=36,
        ),
        BenchmarkProgram(
            "xxhash",
            "xxhash",
            make="make libxxhash.a",
            library="libxxhash.a",
            includes=(".",),
            repeats=35,
            flags=("-DXXH_VECTOR=0",),
        ),
        BenchmarkProgram(
            "eigen",
            "eigen3",
            make='"$CXX" -I. -c "$DRIVERS/eigen_kernels.cc"',
            library="eigen_kernels.o",
            includes=(),
            repeats=34,
            flags=("-DEIGEN_DONT_VECTORIZE", "-DNDEBUG"),
            language=ProgramLanguage.CXX,
        ),
        BenchmarkProgram(
            "libjpeg",
            "libjpeg-turbo",
            configure=f"{_CMAKE} -DWITH_SIMD=0 -DENABLE_SHARED=0 -DWITH_TURBOJPEG=0",
            make="make -C build jpeg-static",
            library="build/libjpeg.a",
            includes=(".", "build"),
            repeats=34,
        ),
        BenchmarkProgram(
            "argon2",
            "argon2",
            # Failing the Makefile's test for SIMD selects the reference implementation.
            make="make libargon2.a OPTTEST=1 NO_THREADS=1",
            library="libargon2.a",
            includes=("include",),
            repeats=18,
        ),
        BenchmarkProgram(
            "libyuv",
            "libyuv",
            make="make -f linux.mk libyuv.a",
            library="libyuv.a",
            includes=("include",),
            repeats=220,
            flags=("-DLIBYUV_DISABLE_X86", "-DLIBYUV_DISABLE_NEON"),
            language=ProgramLanguage.CXX,
        ),
        BenchmarkProgram(
            "minpack",
            "minpack",
            # The package's config.sub predates AArch64.
            configure="echo 'echo $1' >config.sub"
            f' && F77="$FC" sh {_AUTOCONF} --disable-maintainer-mode',
            make="make libminpack.la",
            library=".libs/libminpack.a",
            includes=(),
            repeats=16,
            language=ProgramLanguage.FORTRAN,
        ),
        BenchmarkProgram(
            "speexdsp",
            "speexdsp",
            configure=f"{_AUTOCONF} --disable-sse --disable-neon --disable-examples",
            make="make -C libspeexdsp",
            library="libspeexdsp/.libs/libspeexdsp.a",
            includes=("include",),
            repeats=10,
        ),
        BenchmarkProgram(
            "flac",
            "flac",
            configure=f"{_CMAKE} -DWITH_ASM=0 -DWITH_OGG=0 -DINSTALL_MANPAGES=0"
            " -DBUILD_CXXLIBS=0 -DBUILD_PROGRAMS=0 -DBUILD_EXAMPLES=0 -DBUILD_TESTING=0"
            " -DBUILD_DOCS=0",
            make="make -C build FLAC",
            library="build/src/libFLAC/libFLAC.a",
            includes=("include",),
            repeats=8,
        ),
        BenchmarkProgram(
            "openjpeg",
            "openjpeg2",
            configure=f"{_CMAKE} -DBUILD_CODEC=0 -DOPJ_USE_THREAD=0",
            make="make -C build openjp2",
            library="build/bin/libopenjp2.a",
            includes=("src/lib/openjp2", "build/src/lib/openjp2"),
            repeats=6,
            flags=("-U__SSE__", "-U__SSE2__", "-U__SSSE3__", "-U__SSE4_1__", "-U__AVX2__"),
        ),
        BenchmarkProgram(
            "soundtouch",
            "soundtouch",
            configure=f"{_CMAKE} -DSOUNDSTRETCH=0 -DNEON=0",
            make="make -C build SoundTouch",
            library="build/libSoundTouch.a",
            includes=("include",),
            repeats=8,
            flags=("-DSOUNDTOUCH_DISABLE_X86_OPTIMIZATIONS",),
            language=ProgramLanguage.CXX,
        ),
        BenchmarkProgram(
            "kissfft",
            "kissfft",
            make="make all KISSFFT_STATIC=1 KISSFFT_TOOLS=0",
            library="libkissfft-float.a",
            includes=(".",),
            repeats=30,
        ),
        BenchmarkProgram(
            "lame",
            "lame",
            configure=f"{_AUTOCONF} --disable-frontend --disable-decoder --disable-gtktest"
            " && sed -i /HAVE_XMMINTRIN_H/d config.h",
            make="make -C libmp3lame",
            library="libmp3lame/.libs/libmp3lame.a",
            includes=("include",),
            repeats=5,
            is_held_out=True,
        ),
        BenchmarkProgram(
            "xvid",
            "xvidcore",
            configure='cd build/generic && ./configure --host="$HOST" --disable-assembly'
            " --disable-pthread",
            make="make -C build/generic libxvidcore.a",
            library="build/generic/=build/libxvidcore.a",
            includes=("src",),
            repeats=4,
            is_held_out=True,
        ),
        BenchmarkProgram(
            "lcms",
            "lcms2",
            configure=f"{_AUTOCONF} --without-jpeg --without-tiff --without-zlib",
            make="make -C src",
            library="src/.libs/liblcms2.a",
            includes=("include",),
            repeats=12,
        ),
        BenchmarkProgram(
            "giflib",
            "giflib",
            make="make libgif.a",
            library="libgif.a",
            includes=(".",),
            repeats=10,
            is_held_out=True,
        ),
        BenchmarkProgram(
            "bzip2",
            "bzip2",
            make='make libbz2.a CC="$CC"',
            library="libbz2.a",
            includes=(".",),
            repeats=7,
            is_held_out=True,
        ),
        BenchmarkProgram(
            "libsvm",
            "libsvm",
            make="make libsvm.a",
            library="libsvm.a",
            includes=(".",),
            repeats=6,
            language=ProgramLanguage.CXX,
            is_held_out=True,
        ),
        BenchmarkProgram(
            "box2d",
            "box2d",
            configure=f"{_CMAKE} -DBOX2D_BUILD_UNIT_TESTS=0 -DBOX2D_BUILD_TESTBED=0",
            make="make -C build box2d",
            library="build/bin/libbox2d.a",
            includes=("include",),
            repeats=10,
            flags=("-DNDEBUG",),
            language=ProgramLanguage.CXX,
            is_held_out=True,
        ),
        BenchmarkProgram(
            "meshoptimizer",
            "meshoptimizer",
            configure=_CMAKE,
            make="make -C build meshoptimizer",
            library="build/libmeshoptimizer.a",
            includes=("src",),
            repeats=20,
            flags=("-DNDEBUG", "-DMESHOPTIMIZER_NO_SIMD", "-Wno-error"),
            language=ProgramLanguage.CXX,
            is_held_out=True,
        ),
        BenchmarkProgram(
            "pugixml",
            "pugixml",
            configure=_CMAKE,
            make="make -C build pugixml-static",
            library="build/libpugixml.a",
            includes=("src",),
            repeats=15,
            flags=("-DNDEBUG",),
            language=ProgramLanguage.CXX,
            is_held_out=True,
        ),
    )
}

GROUPS = {
    "development": [name for name, program in PROGRAMS.items() if not program.is_held_out],
    "held-out": [name for name, program in PROGRAMS.items() if program.is_held_out],
}
