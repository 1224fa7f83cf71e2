import html

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateformer.files.markup import plain_text, without_markup


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("Bakers&#8217; strike &ndash; bread &amp; jam", "Bakers’ strike – bread & jam"),
        ('<!-- block -->\n<p class="lead">A <em>long</em> day.</p>', "A long day."),
        ("<p>One</p><p>Two<br>three</p><ul><li>four<li>five</ul>", "One Two three four five"),
        ("un<b>bro<i>k</i></b><span></span>en, CO<sub>2</sub>", "unbroken, CO2"),
        ("<style>p {}</style><script>go()</script>Seen&nbsp;here", "Seen here"),
        ('<img src="a.png" alt="">', ""),
        ("<p>1 &lt; 2 &amp;amp; more</p>", "1 < 2 &amp; more"),
    ],
)
def test_markup_becomes_what_a_reader_would_see(markup, text):
    assert plain_text(markup) == text


@pytest.mark.parametrize("text", ["a < b > c", "List<String> in Java", "cash&notes at AT&T", "<3"])
def test_text_that_only_resembles_markup_is_kept(text):
    assert plain_text(text) == without_markup(text) == text


@given(st.text(st.sampled_from("ab<>&;/#\"' é1")))
def test_any_escaped_text_comes_back(text):
    for markup in (html.escape(text), f"<p>{html.escape(text)}</p>"):
        assert plain_text(markup) == " ".join(text.split())
