package progress

import (
	"slices"
	"testing"
)

func TestBarsAmongOtherNumbers(t *testing.T) {
	for text, want := range map[string][]float64{
		"step    1 /    4\n":      {25},
		"Step 1 of 4\n":           {25},
		" 10.0 %\n":               nil,
		"3/4 steps\n":             {75},
		"[7/8] Linking\n":         {87.5},
		"accepted 30/100 (30%)\n": nil,
		"   12  -4.1751  35.0%\n": nil,
		"A => B, yield 45%\n":     nil,
		"|Pair|45%|Neigh|12%|\n":  nil,
		"Working ━━━━╺━━━ 40% 0:00:03\n":                        {40},
		"step 3/10, CPU 99%\n":                                  {30},
		"99.4% CPU use with 4 MPI tasks\n":                      nil,
		"step 100 imb F 3%\n":                                   nil,
		"k-shift 1/2\r\nk-shift 1/2\r\n":                        nil,
		"CPU use = 99.4%\nstep 1/4\nk-shift 1/2\nstep 3/4\n":    {25, 75},
		"relax 10 %\nCPU use = 99.4%\nrelax 20 %\nrelax 30 %\n": nil,
	} {
		if got := percents(text); !slices.Equal(got, want) {
			t.Errorf("percentages in %q: got %v, want %v", text, got, want)
		}
	}
}
