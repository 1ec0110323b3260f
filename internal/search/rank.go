package search

import (
	"cmp"
	"container/heap"
	"math"
	"slices"
	"strings"
)

const (
	// saturation and lengthShare are BM25's k1 and b, at their usual values.
	saturation  = 1.2
	lengthShare = 0.75
	// nameCount is how many passages a word in a source's name counts for.
	nameCount = 2
	// nearby is what a word counts for in the passage before or after.
	nearby = 0.5
	// repeat is the factor on each further passage of one source, so that one long file does not fill the list.
	repeat = 0.6
)

// match is a passage with its score.
type match struct {
	*source
	number int
	score  float64
}

// better orders matches by nothing that depends on when they were indexed.
func better(a, b match) int {
	if a.score != b.score {
		return cmp.Compare(b.score, a.score)
	}
	return cmp.Or(cmp.Compare(b.changed, a.changed), strings.Compare(a.path, b.path), b.number-a.number)
}

// queue gives up matches best first, without sorting those that nobody will see.
type queue []match

func (q *queue) Len() int           { return len(*q) }
func (q *queue) Less(i, j int) bool { return better((*q)[i], (*q)[j]) < 0 }
func (q *queue) Swap(i, j int)      { (*q)[i], (*q)[j] = (*q)[j], (*q)[i] }
func (q *queue) Push(m any)         { *q = append(*q, m.(match)) }
func (q *queue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}

// best returns the best n matches whose sources are visible.
func best(matches queue, n int, visible func(*source) bool) (top []match) {
	for heap.Init(&matches); len(matches) > 0 && len(top) < n; {
		if m := heap.Pop(&matches).(match); visible(m.source) {
			top = append(top, m)
		}
	}
	return top
}

func rarity(having int, all int64) float64 {
	return math.Log(1 + (float64(max(all, int64(having)))-float64(having)+0.5)/(float64(having)+0.5))
}

// byWords ranks passages by two things: BM25 over their whole source, and how
// many of the clues come together in them.
func (s *store) byWords(question string, n int, v view) ([]match, error) {
	clues := cluesOf(question)
	most := 0
	for i := range clues {
		c := &clues[i]
		var err error
		if c.passages, err = s.matching(c.expression); err != nil {
			return nil, err
		}
		sources := 0
		for j, id := range c.passages {
			if j == 0 || id>>numberBits != c.passages[j-1]>>numberBits {
				sources++
			}
		}
		most = max(most, sources)
		c.inSource, c.inPassage = c.weight*rarity(sources, int64(len(s.byPath))), c.weight*rarity(len(c.passages), s.passages)
	}

	sc := scorer{view: v, averageSize: float64(s.size+1) / float64(len(s.byPath))}
	leaders := make(queue, 0, most)
	for rest := slices.Clone(clues); ; {
		next := int64(math.MaxInt64)
		for i := range rest {
			if len(rest[i].passages) > 0 {
				next = min(next, rest[i].passages[0])
			}
		}
		if next == math.MaxInt64 {
			break
		}
		if matches := sc.score(s.sourceOf(next), rest); len(matches) > 0 {
			leaders = append(leaders, slices.MinFunc(matches, better))
		}
	}

	var ranked []match
	for _, leader := range best(leaders, n, v.visible) {
		rest := slices.Clone(clues)
		for i := range rest {
			first, _ := slices.BinarySearch(rest[i].passages, leader.passageID(0))
			rest[i].passages = rest[i].passages[first:]
		}
		matches := sc.score(leader.source, rest)
		slices.SortFunc(matches, better)
		for i, m := range matches[:min(len(matches), n)] {
			m.score *= math.Pow(repeat, float64(i))
			ranked = append(ranked, m)
		}
	}
	slices.SortFunc(ranked, better)
	return ranked[:min(len(ranked), n)], nil
}

// scorer scores one source at a time, in buffers that it uses again.
type scorer struct {
	view
	averageSize float64
	own, near   []float64
	matches     []match
}

// score takes a source's passages off the front of each clue, and returns them with their scores.
func (sc *scorer) score(src *source, clues []clue) []match {
	sc.own = append(sc.own[:0], make([]float64, src.passages+2)...)
	sc.near = append(sc.near[:0], make([]float64, src.passages+2)...)
	length := saturation * (1 - lengthShare + lengthShare*float64(src.size)/sc.averageSize)
	var whole, named float64
	for i := range clues {
		c := &clues[i]
		count, last, inName := 0.0, -2, false
		for ; len(c.passages) > 0 && c.passages[0]>>numberBits == src.id; c.passages = c.passages[1:] {
			n := numberOf(c.passages[0])
			if count++; n == 0 {
				count, named, inName = nameCount, named+c.inPassage, true
				continue
			}
			if inName { // it counts once, for all the passages; this only picks the one to show
				sc.own[n] += c.inPassage / 100
				continue
			}
			sc.own[n] += c.inPassage
			if last == n-1 {
				sc.near[n] -= c.inPassage
			} else if last != n-2 {
				sc.near[n-1] += c.inPassage
			}
			sc.near[n+1] += c.inPassage
			last = n
		}
		whole += c.inSource * count * (saturation + 1) / (count + length)
	}
	sc.matches = sc.matches[:0]
	for n := 1; n <= sc.shown(src); n++ {
		if sc.own[n] > 0 {
			sc.matches = append(sc.matches, match{src, n, whole + named + sc.own[n] + nearby*sc.near[n]})
		}
	}
	if len(sc.matches) == 0 && named > 0 {
		sc.matches = append(sc.matches, match{src, min(1, src.passages), whole + named})
	}
	return sc.matches
}

// byName returns the files whose paths hold all the words, those with them in their own names first.
func (s *store) byName(question string, n int, v view) []match {
	parts := words(question)
	var matches queue
	for _, src := range s.byPath {
		if len(parts) == 0 || within(src.path, conversations) {
			continue
		}
		name := fold(src.path)
		if slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(name, part) }) {
			continue
		}
		base := name[strings.LastIndex(name, "/")+1:]
		m := match{src, min(1, src.passages), 1 / float64(len(base)+1)}
		for _, part := range parts {
			if strings.Contains(base, part) {
				m.score++
			}
		}
		matches = append(matches, m)
	}
	return best(matches, n, v.visible)
}
