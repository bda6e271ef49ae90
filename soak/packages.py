"""The Debian source packages of the soak, and how each is built and tested."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Package:
    """A source package. `build` and `test` are shell commands that run in its root directory.

    Their environment has the variables of `dpkg-buildflags`, CC, CXX, FC, and RUNNER, the command
    prefix for running a built program.
    """

    name: str
    build: str
    # Runs once per dispatch path, so the command must not reuse results of an earlier run.
    test: str
    # A glob pattern for the binary that is measured and that the tests execute.
    product: str
    # Required Debian binary packages. Only Debian's system compiler can use them.
    needs: tuple[str, ...] = ()
    has_lto: bool = False
    cross_compiles: bool = False
    # Whether to pass --keep-all, for code with few or no profitable clones.
    keeps_all: bool = False


_PACKAGING = "dpkg-buildpackage --build=any --no-sign --jobs=1"
_DEBHELPER = ("debhelper",)
_CONFIGURE = "./configure --disable-static --disable-maintainer-mode"
_CMAKE = (
    "cmake -B build -G Ninja -DCMAKE_BUILD_TYPE=None -DBUILD_SHARED_LIBS=1"
    " ${RUNNER:+-DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64"
    ' "-DCMAKE_CROSSCOMPILING_EMULATOR=$(echo "$RUNNER" | tr " " ";")"}'
)
_NINJA = "ninja -C build -j1"
_CTEST = "ctest --test-dir build --no-tests=error --output-on-failure"

# Sorted by build time, so that --count selects the fastest packages.
PACKAGES = (
    Package(
        "zlib",
        build="./configure --static && make",
        test='make teststatic QEMU_RUN="$RUNNER"',
        product="minigzip",
        cross_compiles=True,
        keeps_all=True,
    ),
    Package(
        "bzip2",
        build='make bzip2 CC="$CC" CFLAGS="$CFLAGS"',
        test="make test",
        product="libbz2.so",
        keeps_all=True,
    ),
    Package(
        "giflib",
        build='make OFLAGS="$CFLAGS" libgif.so gif2rgb gifbuild gifclrmp gifecho giffilter giffix'
        " gifinto gifsponge giftext giftool gifbg gifcolor gifhisto gifwedge",
        test="LD_LIBRARY_PATH=$PWD make -C tests",
        product="libgif.so",
    ),
    Package(
        "jbigkit",
        build=_PACKAGING,
        test="LD_LIBRARY_PATH=$PWD/libjbig make test",
        product="libjbig/libjbig.so",
        keeps_all=True,
        needs=_DEBHELPER,
    ),
    Package(
        "libogg",
        build=_PACKAGING,
        test="make -C src check",
        product="src/test_framing",
        needs=_DEBHELPER,
        has_lto=True,
        keeps_all=True,
    ),
    Package(
        "tinyxml2",
        build=f"meson setup build --buildtype=plain -Dtests=true && {_NINJA}",
        test="meson test -C build --print-errorlogs",
        product="build/libtinyxml2.so",
        has_lto=True,
        keeps_all=True,
    ),
    Package(
        "xxhash",
        build="make xxhsum",
        test='make check RUN_ENV="$RUNNER"',
        product="xxhsum",
        cross_compiles=True,
    ),
    Package(
        "libdeflate",
        build="make all test_programs",
        test="make check",
        product="libdeflate.so",
        needs=("zlib1g-dev",),
    ),
    Package(
        "libcerf",
        build=f"autoreconf --install --force && {_CONFIGURE} && make -C lib",
        test="make -C test check",
        product="lib/.libs/libcerf.so",
        keeps_all=True,
    ),
    Package(
        "cminpack",
        build=f"{_CMAKE} -DUSE_BLAS=0 -DBUILD_EXAMPLES=1 && {_NINJA}",
        test=_CTEST,
        product="build/libcminpack.so",
    ),
    Package(
        "qrupdate",
        build='make lib solib FC="$FC" FFLAGS="$FFLAGS"',
        # `make test` exits with status 0 even after failures, so search its log.
        test='rm -f test/*.out && make test FC="$FC" FFLAGS="$FFLAGS -std=legacy" >log'
        ' && grep "TOTAL:.*FAILED *0$" log',
        product="libqrupdate.so",
        needs=("libblas-dev", "liblapack-dev"),
    ),
    Package(
        "libsamplerate",
        build=f"{_CMAKE} -DLIBSAMPLERATE_EXAMPLES=0 && {_NINJA}",
        test=f"{_CTEST} --exclude-regex throughput",
        product="build/src/libsamplerate.so",
        cross_compiles=True,
    ),
    Package(
        "libsoxr",
        build=f"{_CMAKE} -DWITH_CR32S=0 -DWITH_CR64S=0 -DWITH_OPENMP=0 && {_NINJA}",
        test=_CTEST,
        product="build/src/libsoxr.so",
        has_lto=True,
    ),
    Package(
        "lzo2",
        build=_PACKAGING,
        test="lzotest/lzotest -mavail -n1 -q COPYING && tests/align && tests/chksum",
        product="src/.libs/liblzo2.so",
        needs=_DEBHELPER,
        has_lto=True,
    ),
    Package(
        "libvorbis",
        build=_PACKAGING,
        test="make check",
        product="lib/.libs/libvorbis.so",
        needs=(*_DEBHELPER, "libogg-dev"),
        has_lto=True,
    ),
    Package(
        "libtheora",
        build=f"{_CONFIGURE} --disable-asm --disable-examples --disable-spec && make -C lib",
        test="make -C tests check",
        product="lib/.libs/libtheoraenc.so",
        needs=("libogg-dev",),
    ),
    Package(
        "lz4",
        build="make lz4",
        test="make check",
        product="programs/lz4",
    ),
    Package(
        "libpng1.6",
        build=f"{_CMAKE} -DPNG_STATIC=0 && {_NINJA} pngtest pngunknown pngimage pngvalid",
        test=f"{_CTEST} --tests-regex 'pngtest|pngunknown|pngimage-quick|pngvalid-(standard|gamma-t)'",
        product="build/libpng16.so",
        needs=("zlib1g-dev",),
    ),
    Package(
        "lcms2",
        build=f"{_CONFIGURE} --without-jpeg --without-tiff && make -C src",
        test="make -C testbed check",
        product="src/.libs/liblcms2.so",
        has_lto=True,
    ),
    Package(
        "brotli",
        build="/usr/bin/python3 setup.py build_ext --inplace",
        test="cd python && /usr/bin/python3 -m unittest tests.compress_test tests.decompress_test",
        product="python/_brotli*.so",
        needs=("python3-dev", "python3-setuptools"),
    ),
    Package(
        "libjpeg-turbo",
        build=f"{_CMAKE} -DWITH_SIMD=0 -DENABLE_STATIC=0 -DWITH_TURBOJPEG=0 && {_NINJA}",
        test=_CTEST,
        product="build/libjpeg.so",
    ),
)
