package manifest

import "testing"

func TestScope(t *testing.T) {
	for _, c := range []struct {
		patterns []string
		in, out  string
	}{
		{[]string{"shop"}, "shop", "shops"},
		{[]string{"team-*", "!team-old"}, "team-a", "team-old"},
		{[]string{"!legacy"}, "shop", "legacy"},
	} {
		scope, err := ParseScope(c.patterns)
		if err != nil || !scope.Has(c.in) || scope.Has(c.out) {
			t.Errorf("%v should take %s and leave %s (error %v)", c.patterns, c.in, c.out, err)
		}
	}
	for _, bad := range []string{"", "!", "[", "shop/cart"} {
		if _, err := ParseScope([]string{bad}); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}
