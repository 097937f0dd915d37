package engine

// Setup is what package propagate makes of its users' options, and how it presents
// a result as an R. A Dispatcher embeds it, so that package fleet can drive the
// engine in the same way, and nothing has to be exported for that.
type Setup[R any] struct {
	base    *Options
	publish func(*Result, *Options) R
}

// NewSetup returns a Setup. Nobody may change base afterwards.
func NewSetup[R any](base *Options, publish func(*Result, *Options) R) Setup[R] {
	return Setup[R]{base: base, publish: publish}
}

func (s Setup[R]) unpack() (Options, func(*Result, *Options) R) { return *s.base, s.publish }

type hasSetup[R any] interface {
	unpack() (Options, func(*Result, *Options) R)
}

// The linter sees no use of a generic method through an interface.
var _ = Setup[Result].unpack

// SetupOf returns the parts of the Setup that a value embeds.
func SetupOf[R any](embedder hasSetup[R]) (base Options, publish func(*Result, *Options) R) {
	return embedder.unpack()
}
