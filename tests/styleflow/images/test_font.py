from styleflow.images.font import LINE_SPACING, fit_text, measure_text


def test_text_shrinks_to_keep_a_word_whole():
    lines, size = fit_text("Autumn/Winter 2027", 100, 200, 21)
    assert lines == ["Autumn/Winter", "2027"]
    assert 99 < size * measure_text(lines[0]) <= 100


def test_word_that_would_be_illegible_continues_on_the_next_line():
    lines, size = fit_text("x" * 100, 100, 200, 10)
    assert ("".join(lines), size) == ("x" * 100, 5)
    assert all(size * measure_text(line) <= 100 for line in lines)


def test_text_shrinks_to_the_height():
    lines, size = fit_text("wool " * 40, 100, 30, 10)
    assert " ".join(lines).split() == ["wool"] * 40
    assert 20 < len(lines) * LINE_SPACING * size <= 30


def test_no_break_space_is_kept():
    assert fit_text("Coat 299\u00a0€", 45, 100, 10)[0] == ["Coat", "299\u00a0€"]
