package words

import "testing"

func TestLines(t *testing.T) {
	if got := Lines("a\nb"); len(got) != 2 {
		t.Errorf("got %q", got)
	}
}

func TestInitials(t *testing.T) {
	if got := Initials("Read Me"); got != "RM" {
		t.Errorf("got %q", got)
	}
}
