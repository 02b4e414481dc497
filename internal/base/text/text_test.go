package text

import "testing"

func TestPlain(t *testing.T) {
	for in, want := range map[string]string{
		"":                     "",
		" operator~ <a;b>":     " operator~ <a;b>",
		"größe 大小":             "größe 大小",
		"a\nb\tc\x00":          "a�b�c�",
		"\x1b[2J":              "�[2J",
		"del\x7f":              "del�",
		"csi\u009b":            "csi�",
		"line\u2028para\u2029": "line�para�",
		"turn\u202eed":         "turn�ed",
		"cut\xe5\xa4":          "cut��",
	} {
		if got := Plain(in); got != want {
			t.Errorf("Plain(%q) = %q, want %q", in, got, want)
		}
	}
}

func TestNumbersAndLists(t *testing.T) {
	for _, c := range []struct{ got, want string }{
		{Percent(0, 0), "0%"},
		{Percent(1, 2001), "<0.1%"},
		{Percent(1, 1999), "0.1%"},
		{Percent(1, 3), "33.3%"},
		{Percent(1998, 1999), "99.9%"},
		{Percent(2000, 2001), ">99.9%"},
		{Percent(7, 7), "100%"},
		{Count(0, "sample"), "0 samples"},
		{Count(1, "sample"), "1 sample"},
		{Some([]string{"a", "b"}, 2), "a, b"},
		{Some([]string{"a", "b", "c"}, 2), "a, b and 1 more"},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}
