package plan

import (
	"iter"
	"math/bits"
)

const bitsPerWord = 64

// bitset is a set of small numbers. The zero value is empty.
type bitset struct {
	words []uint64
	count int
}

func (b *bitset) has(number int) bool {
	word := number / bitsPerWord
	return word < len(b.words) && b.words[word]&(1<<(number%bitsPerWord)) != 0
}

// put adds a number, or takes it out.
func (b *bitset) put(number int, isIn bool) {
	if b.has(number) == isIn {
		return
	}
	word := number / bitsPerWord
	for len(b.words) <= word {
		b.words = append(b.words, 0)
	}
	b.words[word] ^= 1 << (number % bitsPerWord)
	if isIn {
		b.count++
	} else {
		b.count--
	}
}

// all gives the numbers in order. The one that was just given may be taken out meanwhile.
func (b *bitset) all() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := 0; i < len(b.words) && b.count > 0; i++ {
			for word := b.words[i]; word != 0; word &= word - 1 {
				if !yield(i*bitsPerWord + bits.TrailingZeros64(word)) {
					return
				}
			}
		}
	}
}

// first returns the lowest number, or -1.
func (b *bitset) first() int {
	for number := range b.all() {
		return number
	}
	return -1
}
