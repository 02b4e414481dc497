package page

import (
	"testing"

	"pgregory.net/rapid"
)

func TestFitName(t *testing.T) {
	for _, c := range []struct {
		name    string
		columns int
		want    string
	}{
		{"std::vector<std::pair<int, long>>::push_back", 44, "std::vector<std::pair<int, long>>::push_back"},
		{"std::vector<std::pair<int, long>>::push_back", 40, "std::vector<std::pair<...>>::push_back"},
		{"std::vector<std::pair<int, long>>::push_back", 30, "std::vector<...>::push_back"},
		{"llvm::detail::DenseMapBase::LookupBucketFor", 35, "...DenseMapBase::LookupBucketFor"},
		{"ns::Stream::operator<<(char const*, int)", 30, "ns::Stream::operator<<(...)"},
		{"<Vec<alloc::string::String> as Drop>::drop", 30, "<Vec<...> as Drop>::drop"},
		{"example.com/a/long/path/store.(*Table).Insert", 25, "...store.(*Table).Insert"},
	} {
		if got := FitName(c.name, c.columns); got != c.want {
			t.Errorf("%s in %d: got %s, want %s", c.name, c.columns, got, c.want)
		}
	}
}

func TestAnyNameFits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.StringMatching(`(a|é|::|<|>|\(|\)|/|operator|->){0,40}`).Draw(t, "name")
		columns := rapid.IntRange(4, 60).Draw(t, "columns")
		if got := FitName(name, columns); Width(got) > columns || Width(name) <= columns && got != name {
			t.Fatalf("got %q", got)
		}
	})
}

func TestAmount(t *testing.T) {
	for want, got := range map[string]string{
		"999999": Amount(999999, "count"), "1.50M": Amount(1500000, "count"), "12.3ms": Amount(12345678, "nanoseconds"),
		"1.00s": Amount(999900000, "nanoseconds"), "7200s": Amount(7200e9, "nanoseconds"), "-2.00KiB": Amount(-2048, "bytes"),
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
