package panel

import "testing"

func TestAnEchoIsNoAnswer(t *testing.T) {
	for reply, want := range map[string]string{
		"Yes.\n**N-1**": Answered, "Safe? End your answer with N-1 on a line of its own.\nYes.\nN-1": Answered,
		"Safe?\n\nEnd your answer with N-1 on a line": Stale, "Safe? End your ans\nwer with N-1 on a li\nne of its own.": Stale,
		"with N-1 on a line of its own.": Stale, "Safe?\nN-1": Stale, "Yes.": Stale, "N-1": Dishonest, "": Dishonest,
	} {
		l := &Lane{Answer: reply}
		l.grade("Safe?\n\nEnd your answer with N-1 on a line of its own.", "N-1")
		if l.State != want {
			t.Errorf("%q: got %s, want %s", reply, l.State, want)
		}
	}
}

func TestASeatDoesNotOwnWhatItQuotes(t *testing.T) {
	seat := &Lane{Handler: "q", State: Answered, Answer: "> POSITION: split the service\nI disagree.\nPOSITION: keep the monolith"}
	writer := &Lane{State: Answered, Answer: `{"common_ground": [{"claim": "Split.", "quotes": [{"seat": "q", "quote": "split the service"}]}]}`}
	s, _ := checkSynthesis(writer, &Round{Lanes: map[string]*Lane{"q": seat}, inOrder: []*Lane{seat}})
	if s != nil || position(seat) != "keep the monolith" {
		t.Errorf("got %v, and the position %q", s, position(seat))
	}
}

func TestAJudgeThatTurnsOutToCompeteGivesNoWinner(t *testing.T) {
	winner, failure, _ := ruling(&Lane{State: Answered, Model: "m", Answer: "WINNER: a"}, map[string]*Lane{"a": {Model: "m"}})
	if winner != nil || failure != "judge_competes" {
		t.Errorf("got %v, %s", winner, failure)
	}
}
