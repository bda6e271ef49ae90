"""The HTML page, in headless Chromium."""

import itertools
import re

import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin
from selenium.webdriver.support.ui import Select

from browser import DESKTOP, PHONE, BrowserPage, start_browser, write_page
from ci.toolchains import TOOLCHAINS
from cloneprune.formats import measurement
from cloneprune.formats.estimate import CloneEstimate
from cloneprune.formats.report import read_reports
from harness import ROOT, Project
from miscompiled import CROSSED_LOADS

# The CFG of `wide` has 120 blocks in one rank, like a decoder's switch.
WIDE_SWITCH_SOURCE = "void emit(int, int); IDLE int wide(int op, unsigned x) { switch (op) {\n"
WIDE_SWITCH_SOURCE += "".join(f"case {n}: emit(x + {n}, {n}); break;\n" for n in range(120))
WIDE_SWITCH_SOURCE += "} return __builtin_popcount(x); }"
CPP_SOURCE = """namespace a_namespace_with_a_name_that_is_much_wider_than_the_screen_of_a_phone {
    IDLE int twice(int x) { return 2 * x; } }"""
PLAIN_SOURCE = "int one(void) { return 1; }\n"
PLAIN_SOURCE += "void square(int *a) { for (int i = 0; i < 4096; i++) a[i] *= a[i]; }\n"
PLAIN_SOURCE += (
    "float total(float *a, int n) { float sum = 0; for (int i = 0; i < n; i++) sum += a[i];"
)
PLAIN_SOURCE += " return sum; }\n"
MANY_ROWS_SOURCE = """#define MANY __attribute__((target_clones("default", "sse3", "ssse3", \\
    "sse4.1", "sse4.2", "popcnt", "aes", "pclmul", "bmi", "bmi2", "avx")))
"""
MANY_ROWS_SOURCE += "".join(f"MANY int add_{n}(int x) {{ return x + {n}; }}\n" for n in range(21))
MANY_ROWS_SOURCE += """MANY int add(int x) { return x - 1; }
__attribute__((target_clones("default", "arch=haswell", "arch=skylake")))
float half(float x) { return x / 2; }
"""
# `one` gets no clone, and the clones of `mix` have a loop that is not vectorized.
OBSTACLE_SOURCE = """int one(void) { return 1; }
unsigned mix(unsigned *a, int n) {
    for (int i = 0; i < n; i++) a[i] *= 77;
    unsigned h = 1;
    for (int i = 0; i < n; i++) h = h * 31 ^ a[i];
    return h;
}
"""


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with start_browser(tmp_path_factory.mktemp("profile")) as driver:
        yield driver


@pytest.fixture(autouse=True)
def assert_no_script_errors(browser):
    yield
    assert browser.get_log("browser") == []


def compile_with_report(project, source, directory="reports", *options):
    project.run_compiler(
        "-O3", "-c", source, *project.get_flags("--report", project.directory / directory, *options)
    )
    return project.directory / directory


@pytest.fixture(scope="module")
def mixer_url(tmp_path_factory):
    project = Project(TOOLCHAINS["x86-12"], tmp_path_factory.mktemp("mixer"))
    return write_page(compile_with_report(project, ROOT / "test_clone" / "mixer.c"))


@pytest.fixture(scope="module")
def multi_file_url(tmp_path_factory):
    """The page URL for five files, one without clones. Path order differs from file name order."""
    project = Project(TOOLCHAINS["x86-12"], tmp_path_factory.mktemp("mixed"))
    many_functions = "".join(f"IDLE int f{n}(int x) {{ return x + {n}; }}\n" for n in range(30))
    for name, source in [
        ("first/wide.c", WIDE_SWITCH_SOURCE),
        ("second/many.c", many_functions),
        ("third/a.cpp", CPP_SOURCE),
    ]:
        compile_with_report(project, project.write_file(name, source))
    compile_with_report(project, project.write_file("nothing.c", "int nothing;"))
    directory = compile_with_report(
        project, project.write_file("plain.c", PLAIN_SOURCE), "reports", "--auto", "x86-64-v3"
    )
    return write_page(directory, "--all")


def write_measurements(directory):
    """Store a gain for each candidate of tuned.c. The second candidate changes the result."""
    (path,) = directory.glob("tuned*.cloneprune")
    rows = [row for report in read_reports(str(path)) for row in report.get_rows("offers")]
    results = {}
    for index, entry in enumerate(CloneEstimate.from_row(row).entry for row in rows):
        result = measurement.Measurement(0.5, index == 0, "other output" * (index == 1))
        if not result.fault:
            result.gain, result.margin = 0.4 - index / 100, 0.02
        results[entry.function, entry.fingerprint] = result
    (directory / measurement.FILE_NAME).write_text(measurement.serialize_measurements(results))


@pytest.fixture(scope="module")
def all_states_url(tmp_path_factory):
    """The page URL, without --all, for over 200 rows: shared, redundant, measured and incorrect."""
    project = Project(TOOLCHAINS["x86-12"], tmp_path_factory.mktemp("states"))
    directory = compile_with_report(project, project.write_file("lib/many.c", MANY_ROWS_SOURCE))
    auto_source = project.write_file("auto/cross.c", CROSSED_LOADS + OBSTACLE_SOURCE)
    compile_with_report(project, auto_source, "reports", "--auto", "x86-64-v3,x86-64-v4")
    project.write_file("tuned.c", "void gain(int *a, int n) { while (n--) a[n] *= 77; }")
    tuning_flags = project.get_auto_flags("--tune", directory)
    project.run_compiler("-O2", "-c", "tuned.c", *tuning_flags)
    write_measurements(directory)
    return write_page(directory)


def read_view_state(page):
    controls = page.map_elements("#search, #state", "e.value")
    return (
        controls,
        page.map_elements("[aria-sort]", "[e.dataset.key, e.ariaSort]"),
        page.get_column_texts(3),
    )


def set_filters_and_sort_order(page):
    page.find_element("#search").send_keys("mix_")
    Select(page.find_element("#state")).select_by_visible_text("redundant")
    page.find_element("[data-key=bytes]").click()
    view_state = read_view_state(page)
    assert view_state == (
        ["mix_", "redundant"],
        [["bytes", "descending"]],
        ["arch=x86-64-v3", "popcnt"],
    )
    return view_state


def is_within(inner, outer):
    return all(inner[side] >= outer[side] - 1 for side in ("left", "top")) and all(
        inner[side] <= outer[side] + 1 for side in ("right", "bottom")
    )


def get_viewport_box(size):
    return {"left": 0, "top": 0, "right": size[0], "bottom": size[1]}


def test_sort_search_and_open_a_function(browser, mixer_url):
    page = BrowserPage(browser, mixer_url)
    for is_descending in (True, False):
        page.find_element("[data-key=bytes]").click()
        sizes = list(map(int, page.get_column_texts(6)))
        assert len(sizes) == 12 and sizes == sorted(sizes, reverse=is_descending)

    Select(page.find_element("#state")).select_by_visible_text("kept")
    page.open_detail("MIX_into", "hottest first")
    assert (
        page.get_column_texts(3) == ["avx2"]
        and page.find_element("#count").text == "1 of 12 variants"
    )
    assert (
        "bus[i] += voice[i];" in page.find_element(".block").text
        and "ymm" in page.find_element("#detail").text
    )
    assert "v8.i32" in "".join(page.get_texts(".block:first-of-type .differs td:last-child"))
    assert 'CLONED: target_clones("default", "popcnt", "avx2")' in page.find_element("#advice").text
    assert page.find_element("#advice").text.startswith("Suggested attribute: ")
    node = page.find_element(".cfg g.differs")
    node.click()
    assert page.find_element(".block.chosen th").text.startswith(node.text + ":")


def test_macro_has_a_table_of_its_targets(browser, mixer_url):
    page = BrowserPage(browser, mixer_url)
    assert page.find_element("#attributes summary").text.startswith("Suggested attribute: ")
    page.find_element("#attributes summary").click()
    assert "arch=x86-64-v3 0 of 4" in page.find_element("#attributes table").text


def test_url_restores_the_detail_dialog_and_view_state(browser, mixer_url):
    page = BrowserPage(browser, mixer_url)
    view_state = set_filters_and_sort_order(page)
    page.open_detail("", "same as mix_into.avx2")
    page.find_element("#tabs button").click()
    page.wait_for_detail("same as mix_into.default")
    for reopen in (browser.refresh, lambda: BrowserPage(browser, browser.current_url)):
        reopen()
        page.wait_for_detail("same as mix_into.default")
        assert read_view_state(page) == view_state
    # A directly opened URL has no previous history entry, so Close must not navigate back.
    page.find_element("#detail header button").click()
    page.wait_until_closed()
    assert read_view_state(page) == view_state


def test_back_closes_the_detail_and_forward_reopens_it(browser, mixer_url):
    page = BrowserPage(browser, mixer_url)
    page.open_detail("clip", "same as clip.")
    page.find_element("#tabs button:last-child").click()
    browser.back()
    page.wait_until_closed()
    assert page.get_column_texts(1) == ["clip"] * 3
    browser.forward()
    page.wait_for_detail("same as clip.")
    page.press_keys(Keys.ESCAPE)
    page.wait_until_closed()
    browser.back()
    assert browser.current_url == "about:blank"


def test_back_from_another_page_restores_controls_and_table(browser, mixer_url, multi_file_url):
    page = BrowserPage(browser, mixer_url)
    view_state = set_filters_and_sort_order(page)
    browser.get(multi_file_url)
    browser.back()
    assert read_view_state(page) == view_state


def test_malformed_url_fragment_shows_the_table(browser, mixer_url):
    page = BrowserPage(browser, mixer_url + "#sort=constructor&function=%zz&variant=")
    assert len(page.get_column_texts(1)) == 12 and not page.is_detail_open()


def test_phone_layout_has_no_overflow_and_closing_preserves_the_scroll_position(
    browser, multi_file_url
):
    page = BrowserPage(browser, multi_file_url, PHONE)
    page.run_script("document.querySelectorAll('details').forEach(e => e.open = true)")
    viewport_script = (
        "return [scrollX, scrollY, document.documentElement.scrollWidth, visualViewport.scale]"
    )
    row = page.find_element("#variants tbody tr:nth-child(32)")
    page.run_script("arguments[0].scrollIntoView({block: 'center'})", row)
    before = page.run_script(viewport_script)
    assert before[1] > 0 and before[2:] == [PHONE[0], 1]
    row.click()
    page.wait_for_detail("Control flow")
    assert all(
        is_within(box, get_viewport_box(PHONE))
        for box in page.get_bounding_boxes("dialog, dialog header *")
    )
    assert page.map_elements("#detail-body", "e.scrollWidth - e.clientWidth") == [0]
    page.find_element("#detail header button").click()
    page.wait_until_closed()
    assert page.run_script(viewport_script) == before


@pytest.mark.parametrize("viewport", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_scrolling_the_detail_moves_neither_the_table_nor_the_close_button(
    browser, multi_file_url, viewport
):
    page = BrowserPage(browser, multi_file_url + "#function=wide@wide.c", viewport)
    page.wait_for_detail("Control flow")
    close_button_boxes = page.get_bounding_boxes("#detail header button")
    # Scroll past the end of the dialog body, and then over its header, which is not scrollable.
    for x, y in [(5 + viewport[0] // 40, 400)] * 2 + [(100, 40)]:
        ActionChains(browser).scroll_from_origin(
            ScrollOrigin.from_viewport(x, y), 0, 9999
        ).perform()
    page.wait_until(lambda: page.map_elements("#detail-body", "e.scrollTop")[0] > 1000)
    assert (
        page.run_script("return scrollY") == 0
        and page.get_bounding_boxes("#detail header button") == close_button_boxes
    )


@pytest.mark.parametrize("viewport", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_wide_graph_opens_with_readable_labels_and_zooms(browser, multi_file_url, viewport):
    page = BrowserPage(browser, multi_file_url + "#function=wide@wide.c", viewport)
    page.wait_for_detail("Control flow")
    graph = ".graphs .pair > :first-child"

    def get_visible_boxes():
        (frame,) = page.get_bounding_boxes(f"{graph} .cfg")
        return [
            box for box in page.get_bounding_boxes(f"{graph} .cfg rect") if is_within(box, frame)
        ]

    assert min(page.map_elements(".cfg text", "e.getBoundingClientRect().height")) >= 9
    assert 0 < len(get_visible_boxes()) < 20 and get_visible_boxes()[0]["width"] > 30
    page.find_element(f"{graph} [aria-label='Zoom out']").click()
    assert get_visible_boxes()[0]["width"] < 30
    page.find_element(f"{graph} [aria-label=Fit]").click()
    assert len(get_visible_boxes()) == len(page.get_bounding_boxes(f"{graph} .cfg rect")) > 120
    page.find_element(f"{graph} [aria-label='Zoom in']").click()
    assert 0 < len(get_visible_boxes()) < 120


def test_graphs_have_a_legend_and_columns_have_headers(browser, mixer_url):
    page = BrowserPage(browser, mixer_url + "#function=mix_into@mixer.c&variant=avx2")
    page.wait_for_detail("Control flow")
    names = ["mix_into.default", "mix_into.avx2"]
    assert page.get_texts(".graphs small") == page.get_texts(".columns b") == names
    assert (
        "differs" in page.find_element(".key").text and "a call" in page.find_element(".key").text
    )
    legend_colors, block = (
        page.map_elements(".key .differs", "getComputedStyle(e).backgroundColor"),
        ".differs rect",
    )
    assert legend_colors[0] == page.map_elements(block, "getComputedStyle(e).fill")[0]


def test_chart_works_by_keyboard(browser, multi_file_url):
    page = BrowserPage(browser, multi_file_url)
    page.press_keys(Keys.TAB, Keys.END)
    assert page.get_focused_element().accessible_name.startswith("wide, popcnt, kept: ")
    assert page.find_element("#chart-caption").text == page.get_focused_element().accessible_name
    page.press_keys(Keys.ENTER)
    page.wait_for_detail("wide.popcnt")
    page.press_keys(Keys.ESCAPE)
    page.wait_until_closed()
    page.press_keys(Keys.ARROW_LEFT)
    assert page.get_focused_element().accessible_name.startswith("total, x86-64-v3, not cloned: ")


def test_tabs_and_graphs_work_by_keyboard(browser, mixer_url):
    page = BrowserPage(browser, mixer_url + "#function=mix_into@mixer.c")
    page.wait_for_detail("same as mix_into.default")
    page.press_keys(Keys.TAB, Keys.ARROW_RIGHT, Keys.ENTER)
    page.wait_for_detail("hottest first")
    assert page.get_focused_element() == page.find_element("#tabs [aria-selected=true]")
    assert page.get_focused_element().text == "avx2"
    for _ in range(8):
        if page.get_focused_element().tag_name != "g":
            page.press_keys(Keys.TAB)
    page.press_keys(Keys.HOME, Keys.ARROW_DOWN, Keys.ENTER)
    assert page.get_focused_element().text == "bb1" and page.find_element(
        ".block.chosen th"
    ).text.startswith("bb1:")


def test_chart_points_do_not_overlap_and_cover_every_variant(browser, multi_file_url):
    page = BrowserPage(browser, multi_file_url)
    boxes = page.get_bounding_boxes(".point")
    for a, b in itertools.combinations(boxes, 2):
        assert abs(a["x"] - b["x"]) >= a["width"] - 1 or abs(a["y"] - b["y"]) >= a["height"] - 1
    reached = []
    for index in range(len(boxes)):
        page.find_element(f".point:nth-child({index + 2})").click()
        if page.is_detail_open():
            reached.append(page.get_texts("#detail-name")[0].split()[0])
            page.press_keys(Keys.ESCAPE)
            page.wait_until_closed()
        else:
            reached += page.get_column_texts(1)
            page.find_element("#area").click()
    assert len(boxes) < len(reached) == 34 and set(page.get_column_texts(1)) - set(reached) == {
        "one"
    }


def test_totals_have_labels_and_count_only_files_with_clones(browser, multi_file_url):
    totals = [
        " ".join(text.split())
        for text in BrowserPage(browser, multi_file_url).get_texts("#totals li")
    ]
    assert [re.sub(r"[\d,]+ bytes", "N bytes", total) for total in totals] == [
        "33 functions multiversioned, in 4 files",
        "2 variants kept N bytes",
        "31 variants redundant N bytes savable with --prune",
        "2 variants not cloned",
    ]


def test_rejected_clone_has_no_size_and_shows_its_state_once(browser, multi_file_url):
    page = BrowserPage(browser, multi_file_url + "#state=not+cloned&search=plain.c:1")
    assert (page.get_column_texts(1), page.get_column_texts(6)) == (["one"], ["-"])
    page.open_detail("", "No code was recorded")
    assert page.find_element("#variant").text.count("not cloned") == 1


def test_reasons_are_demangled(browser, multi_file_url):
    page = BrowserPage(browser, multi_file_url)
    page.open_detail("twice", "Control flow")
    assert (
        "::twice(int).default" in page.get_column_texts(7)[0]
        and "_Z" not in page.find_element("#detail").text
    )


@pytest.mark.parametrize(
    ("variant", "line", "title"),
    [
        ("count_voices@mixer.c&variant=popcnt", "return __builtin_popcountll", "is the same"),
        ("mix_into@mixer.c&variant=avx2", "bus[i] += voice[i];", "hottest first"),
    ],
)
def test_line_that_a_reason_names_is_quoted_first(browser, mixer_url, variant, line, title):
    page = BrowserPage(browser, f"{mixer_url}#function={variant}")
    page.wait_for_detail(title)
    reason, quoted, *_ = page.find_element("#variant").text.splitlines()
    assert line in quoted and f" at {quoted.split()[0]} " in reason + " "


def test_sort_uses_the_file_names_that_are_shown(browser, multi_file_url):
    page = BrowserPage(browser, multi_file_url)
    page.find_element("[data-key=place]").click()
    files = list(dict.fromkeys(location.split(":")[0] for location in page.get_column_texts(2)))
    assert files == ["a.cpp", "many.c", "plain.c", "wide.c"]


@pytest.mark.parametrize(("verdict", "count"), [("PRUNE", 10), ("noprune", 2)])
def test_verdict_search_matches_exactly(browser, mixer_url, verdict, count):
    page = BrowserPage(browser, mixer_url)
    page.find_element("#search").send_keys(verdict)
    assert [cell.split()[0] for cell in page.get_column_texts(4)] == [verdict.upper()] * count


def get_row_names(page):
    return list(dict.fromkeys(page.get_column_texts(1)))


def test_failed_checks_are_marked_filtered_and_never_the_best_gain(browser, all_states_url):
    page = BrowserPage(browser, all_states_url + "#sort=-gain")
    assert not page.get_texts("#variants .incorrect") and page.get_column_texts(5)[0] != "-"
    Select(page.find_element("#state")).select_by_visible_text("failed a check")
    failure_count = int(page.find_element("#totals .failed-a-check b").text)
    assert len(page.get_texts("#variants .failure")) == failure_count
    assert len(page.get_column_texts(1)) == failure_count
    assert sorted(get_row_names(page)) == ["cross", "gain"]
    assert set(page.get_texts(".incorrect td:nth-child(5)")) == {"-"}
    (zero_label,) = [
        box
        for box, text in zip(
            page.get_bounding_boxes("#chart text"), page.get_texts("#chart text"), strict=True
        )
        if text == "0%"
    ]
    crosses = page.get_bounding_boxes("#chart .cross")
    assert crosses and all(abs(box["top"] - zero_label["top"]) < 8 for box in crosses)
    colors = page.map_elements(".incorrect .verdict", "getComputedStyle(e).color")
    assert set(colors) == set(page.map_elements(".cross", "getComputedStyle(e).stroke"))
    page.open_detail("cross", "Failed its check")
    assert len(page.find_element(".check").text.splitlines()) > 4
    assert "estimated gain" not in page.find_element("#variant").text


def test_color_key_has_the_color_of_each_state(browser, all_states_url):
    page = BrowserPage(browser, all_states_url)
    states = ["kept", "shared", "redundant"]
    assert page.get_texts("#color-key li") == [*states, "failed a check (drawn at 0%)"]
    key_colors = page.map_elements("#color-key circle", "getComputedStyle(e).fill")
    point_colors = page.map_elements(".point circle", "getComputedStyle(e).stroke")
    assert len(set(key_colors)) == len(states) and set(key_colors) <= set(point_colors)


def test_reason_and_detail_name_the_loop_and_its_obstacle(browser, multi_file_url, all_states_url):
    page = BrowserPage(browser, multi_file_url + "#search=total")
    reason = "8% is required); the loop at plain.c:3 adds floating-point numbers"
    assert reason in page.get_column_texts(7)[0]
    page.open_detail("", "Obstacles to vectorization")
    assert "sum += a[i];" in page.find_element("blockquote").text
    page = BrowserPage(browser, all_states_url + "#function=mix@cross.c")
    page.wait_for_detail("Obstacles to vectorization")
    (obstacle,) = page.get_texts(".obstacles li")
    assert re.fullmatch(r"The loop at cross.c:15 computes .* \(\d+% of the work\)\.", obstacle)


def test_shared_and_redundant_rows_span_more_than_one_page(browser, all_states_url):
    page = BrowserPage(browser, all_states_url + "#state=redundant")
    assert page.find_element("#totals .redundant b").text == "220"
    assert page.get_column_texts(4) == ["PRUNE redundant"] * 200
    page.find_element("#more").click()
    assert len(page.get_column_texts(4)) == 220 and not page.find_element("#more").is_displayed()
    Select(page.find_element("#state")).select_by_visible_text("shared")
    assert page.get_column_texts(4) == ["NOPRUNE shared"] and page.get_texts(".mark") == [
        "VEX only"
    ]
    assert "variant shared" in page.find_element("#totals .shared").text
    page.open_detail("", "shares the code of half.arch_")


def test_each_tuning_candidate_opens_with_its_measured_gain(browser, all_states_url):
    page = BrowserPage(browser, all_states_url + "#search=tuned.c")
    assert page.get_texts("#variants td div")[:2] == ["measured 40% ± 2", "measured 38% ± 2"]
    assert page.get_column_texts(7)[0].startswith("in the plan")
    page.find_element("#variants tbody tr:nth-child(3) button").click()
    page.wait_for_detail("measured gain 38% ± 2")
    page.find_element("#tabs button").click()
    page.wait_for_detail("measured gain 40% ± 2")


def test_not_cloned_tile_counts_the_rows_that_the_table_omits(browser, all_states_url):
    page = BrowserPage(browser, all_states_url + "#state=not+cloned")
    assert (
        page.find_element("#totals .not-cloned small").text == "the table omits 2; --all lists them"
    )
    assert int(page.find_element("#totals .not-cloned b").text) == len(page.get_column_texts(1)) + 2


@pytest.mark.parametrize(
    ("fragment", "message"),
    [
        ("function=one@cross.c&variant=x86-64-v3", "no function “one@cross.c”. Functions that got"),
        ("state=removed", "has the state “removed”"),
        ("variant=avx", "the variant “avx”, but no function"),
    ],
)
def test_link_to_a_missing_function_or_state_says_so(browser, all_states_url, fragment, message):
    page = BrowserPage(browser, f"{all_states_url}#{fragment}", PHONE)
    assert message in page.find_element("#link-notice").text
    assert is_within(page.get_bounding_boxes("#link-notice")[0], get_viewport_box(PHONE))
    assert len(page.get_column_texts(1)) == 200 and not page.is_detail_open()
    page.find_element("#link-notice button").click()
    assert page.get_texts("#link-notice") == [""] and browser.current_url.endswith("#")


def test_link_to_a_missing_variant_says_which_is_shown(browser, mixer_url):
    page = BrowserPage(browser, mixer_url + "#function=clip@mixer.c&variant=sve")
    page.wait_for_detail("no variant “sve”, so popcnt is shown instead")
    page.find_element("#tabs button").click()
    assert page.get_texts("#variant-notice") == [""]


def test_search_without_a_match_says_so_and_can_be_cleared(browser, mixer_url):
    page = BrowserPage(browser, mixer_url + "#state=kept")
    assert page.get_texts("#empty-notice") == [""]
    page.find_element("#search").send_keys("<b>clip")
    assert page.get_texts("#empty-notice span") == [
        "No variant matches “<b>clip” and the state “kept”."
    ]
    page.find_element("#empty-notice button").click()
    assert len(page.get_column_texts(1)) == 12 and page.get_texts("#empty-notice") == [""]


def test_search_ranks_an_exact_name_first_and_finds_symbols_and_paths(
    browser, all_states_url, multi_file_url
):
    page = BrowserPage(browser, all_states_url + "#search=add")
    assert get_row_names(page)[:2] == ["add", "add_0"]
    page = BrowserPage(browser, multi_file_url)
    for query, suffix in [("first/wi", "wide"), ("5twiceEi", "twice(int)"), ("f7.popc", "f7")]:
        page.find_element("#search").send_keys(Keys.CONTROL, "a", Keys.NULL, query)
        (name,) = page.get_column_texts(1)
        assert name.endswith(suffix)


def test_grouped_point_opens_its_list_inside_a_phone_viewport(browser, all_states_url):
    page = BrowserPage(browser, all_states_url, PHONE)
    point = page.find_element(".point[aria-label*='variants redundant']")
    label = point.accessible_name
    point.click()
    for selector in ("#area", "#variants tbody tr"):
        assert is_within(page.get_bounding_boxes(selector)[0], get_viewport_box(PHONE))
    page.press_keys(Keys.ENTER)
    assert "area=" not in browser.current_url
    assert page.get_focused_element().accessible_name == label


@pytest.mark.parametrize("viewport", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_double_click_on_close_opens_no_row(browser, all_states_url, viewport):
    page = BrowserPage(browser, all_states_url, viewport)
    row = page.find_element("#variants tbody tr:nth-child(60)")
    page.run_script("arguments[0].scrollIntoView({block: 'center'})", row)
    row.click()
    page.wait_for_detail("Control flow")
    close_button = page.find_element("#detail header button")
    ActionChains(browser, duration=0).double_click(close_button).perform()
    page.wait_until_closed()
    assert page.get_focused_element() == row.find_element("tag name", "button")
    row.click()
    page.wait_for_detail("Control flow")


def test_closing_a_linked_detail_focuses_its_row_clear_of_the_heading(browser, all_states_url):
    page = BrowserPage(browser, all_states_url + "#function=add@many.c&variant=bmi2")
    page.wait_for_detail("Control flow")
    page.press_keys(Keys.ESCAPE)
    page.wait_until_closed()
    focused_cells = page.get_texts("#variants tr:focus-within td")
    assert (focused_cells[0], focused_cells[2]) == ("add", "bmi2")
    # Put the previous row under the heading, where the browser considers it visible.
    page.run_script("document.body.style.paddingBottom = '100vh'")
    page.run_script("scrollBy(0, document.activeElement.getBoundingClientRect().top - 36)")
    page.get_focused_element().send_keys(Keys.SHIFT, Keys.TAB)
    (focused,), heading = (
        page.get_bounding_boxes(":focus"),
        page.get_bounding_boxes("#variants th")[0],
    )
    assert heading["top"] == 0 and heading["bottom"] <= focused["top"] < DESKTOP[1]


def test_names_are_escaped_and_no_resource_is_fetched(project, browser):
    name, markup = '<img src=x> "é" & <!--.cpp', "</script><img src=x>"
    source = f"""extern "C" int puts(const char *);
        template <class T> IDLE T größe(T x) {{ return puts("{markup}") + __builtin_popcount(x); }}
        template int größe(int);"""
    project.write_file(name, source)
    directory = compile_with_report(project, name, "<img src=y> {{ 1 }}")
    page = BrowserPage(browser, write_page(directory))
    assert page.get_texts("h1 span") == [directory.name]
    assert (page.get_column_texts(1), page.get_column_texts(2)) == (
        ["int größe<int>(int)"],
        [name + ":2"],
    )
    page.find_element("#variants td button").click()
    page.wait_for_detail(f'puts("{markup}")')
    assert page.get_texts("img, link, [src], [href]") == [] and browser.get_log("browser") == []
    assert not re.search(r"@import|url\((?!#)", (directory / "page.html").read_text())


def test_ten_thousand_functions_are_paginated_and_searchable(project, browser):
    source = "".join(f"IDLE int f{n}(int x) {{ return x + {n}; }}\n" for n in range(100))
    directory = compile_with_report(project, project.write_file("many.c", source))
    (original,) = directory.iterdir()
    for copy_index in range(99):
        renamed = re.sub(r"\bf(\d+)\b", rf"g{copy_index}_\1", original.read_text())
        (directory / f"{copy_index}.cloneprune").write_text(renamed)
    page = BrowserPage(browser, write_page(directory))
    assert (
        page.find_element("#count").text == "10,000 of 10,000 variants"
        and len(page.get_column_texts(1)) == 200
    )
    page.find_element("#more").click()
    assert len(page.get_column_texts(1)) == 400
    page.open_detail("g98_77", "arg0 + 77")
    assert page.get_texts(".graphs small") == ["g98_77.default", "g98_77.popcnt"]
