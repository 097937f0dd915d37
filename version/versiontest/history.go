package versiontest

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fedsync/fedsync/version"
)

// RunHistory tests a history, in subtests that run one after another. Each calls
// newHistory once, which must return an empty one that keeps ten revisions. Use -race.
func RunHistory(t *testing.T, newHistory func(t *testing.T) version.History) {
	t.Helper()
	for _, test := range []struct {
		name string
		run  func(historySubject)
	}{
		{"AnUnknownNameHasNothing", anUnknownNameHasNothing},
		{"RevisionsComeBackWhole", revisionsComeBackWhole},
		{"LargeContentComesBack", largeContentComesBack},
		{"OutcomesChangeNothingElse", outcomesChangeNothingElse},
		{"TheStableRevisionOutlastsTheLimit", theStableRevisionOutlastsTheLimit},
		{"RepeatedContentOutlastsItsFirstRevision", repeatedContentOutlastsItsFirstRevision},
		{"NamesStayApart", namesStayApart},
		{"ConcurrentRevisionsGetTheirOwnNumbers", concurrentRevisionsGetTheirOwnNumbers},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(historySubject{t, newHistory(t)}) })
	}
}

const shop = "owner/shop"

// historySubject is a history under test, whose errors end the test.
type historySubject struct {
	*testing.T
	history version.History
}

// add stores text as a revision's digest and as its content.
func (s historySubject) add(name, text string, outcome version.Outcome) {
	s.Helper()
	if _, err := s.history.Add(s.Context(), name, version.Revision{Digest: text, Outcome: outcome}, []byte(text)); err != nil {
		s.Fatalf("Add(%q, %q): %v", name, text, err)
	}
}

func (s historySubject) list(name string) []version.Revision {
	s.Helper()
	revisions, err := s.history.List(s.Context(), name)
	if err != nil {
		s.Fatalf("List(%q): %v", name, err)
	}
	return revisions
}

// expect takes the revisions as "1=content 2=content".
func (s historySubject) expect(name, want string) {
	s.Helper()
	var got []string
	for _, revision := range s.list(name) {
		content, err := s.history.Read(s.Context(), name, revision.Number)
		if err != nil {
			s.Fatalf("Read(%q, %d): %v", name, revision.Number, err)
		}
		got = append(got, fmt.Sprintf("%d=%s", revision.Number, content))
	}
	if strings.Join(got, " ") != want {
		s.Errorf("the revisions of %q\n got: %s\nwant: %s", name, strings.Join(got, " "), want)
	}
}

func anUnknownNameHasNothing(s historySubject) {
	if _, err := s.history.Read(s.Context(), shop, 1); !errors.Is(err, version.ErrNoRevision) {
		s.Errorf("Read gave %v, and not ErrNoRevision", err)
	}
	if err := s.history.SetOutcome(s.Context(), shop, 1, version.Failed, ""); !errors.Is(err, version.ErrNoRevision) {
		s.Errorf("SetOutcome gave %v, and not ErrNoRevision", err)
	}
	if err := s.history.Delete(s.Context(), shop); err != nil {
		s.Errorf("Delete: %v", err)
	}
	s.expect(shop, "")
}

func revisionsComeBackWhole(s historySubject) {
	want := version.Revision{
		Digest: "0123abcd", Label: "v1.2", Time: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC),
		Author: "Zoë", Outcome: version.Started, Message: "naïve \"text\"\n",
	}
	content := []byte("\x00\xff")
	added, err := s.history.Add(s.Context(), shop, want, content)
	clear(content)
	want.Number = 1
	if listed := s.list(shop); err != nil || added != want || !slices.Equal(listed, []version.Revision{want}) {
		s.Errorf("Add gave %+v and %v, and List %+v; want %+v", added, err, listed, want)
	}
	s.expect(shop, "1=\x00\xff")
}

func largeContentComesBack(s historySubject) {
	want := make([]byte, 2<<20)
	// Random bytes cannot be compressed. Reading them does not fail.
	_, _ = rand.NewChaCha8([32]byte{}).Read(want)
	if _, err := s.history.Add(s.Context(), shop, version.Revision{Digest: "large"}, want); err != nil {
		s.Fatalf("Add: %v", err)
	}
	if got, err := s.history.Read(s.Context(), shop, 1); err != nil || !bytes.Equal(got, want) {
		s.Errorf("Read gave %d other bytes, and the error %v", len(got), err)
	}
}

func outcomesChangeNothingElse(s historySubject) {
	s.add(shop, "a", version.Started)
	s.add(shop, "b", version.Started)
	want := s.list(shop)
	want[0].Outcome = version.Failed
	want[0].Message = "it crashes"
	if err := s.history.SetOutcome(s.Context(), shop, 1, version.Failed, "it crashes"); err != nil {
		s.Fatalf("SetOutcome: %v", err)
	}
	if got := s.list(shop); !slices.Equal(got, want) {
		s.Errorf("List\n got: %+v\nwant: %+v", got, want)
	}
	s.expect(shop, "1=a 2=b")
}

func theStableRevisionOutlastsTheLimit(s historySubject) {
	s.add(shop, "old", version.Succeeded)
	s.add(shop, "stable", version.Succeeded)
	for _, text := range strings.Split("abcdefghijk", "") {
		s.add(shop, text, version.RolledBack)
	}
	s.expect(shop, "2=stable 5=c 6=d 7=e 8=f 9=g 10=h 11=i 12=j 13=k")
}

func repeatedContentOutlastsItsFirstRevision(s historySubject) {
	for _, text := range strings.Split("abcdefghiaj", "") {
		s.add(shop, text, version.Started)
	}
	s.expect(shop, "2=b 3=c 4=d 5=e 6=f 7=g 8=h 9=i 10=a 11=j")
}

func namesStayApart(s historySubject) {
	long := strings.Repeat("n", 300)
	names := []string{shop, "owner/Shop", "owner-shop", "", "../ü", long + "a", long + "b"}
	for i, name := range names {
		s.add(name, fmt.Sprint(i), version.Started)
	}
	if err := s.history.Delete(s.Context(), shop); err != nil {
		s.Fatalf("Delete: %v", err)
	}
	s.expect(shop, "")
	for i, name := range names[1:] {
		s.expect(name, fmt.Sprint("1=", i+1))
	}
}

func concurrentRevisionsGetTheirOwnNumbers(s historySubject) {
	var group sync.WaitGroup
	for _, text := range strings.Split("abcd", "") {
		group.Go(func() {
			added, err := s.history.Add(s.Context(), shop, version.Revision{Digest: text}, []byte(text))
			content, _ := s.history.Read(s.Context(), shop, added.Number)
			if err != nil || string(content) != text {
				s.Errorf("revision %d has %q, and not %q; Add gave %v", added.Number, content, text, err)
			}
		})
	}
	group.Wait()
	if got := len(s.list(shop)); got != 4 {
		s.Errorf("there are %d revisions, and not 4", got)
	}
}
