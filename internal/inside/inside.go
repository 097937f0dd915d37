// Package inside gives the engine the methods of a public type that users have no need of,
// so that they are not part of its API.
//
// The public type embeds a [Door]. Its opener is an empty struct, whose Open returns a view that has those methods.
package inside

// Door takes no space. Embed it under an unexported name, and not as the last field.
type Door[Opener any] struct{}

func (Door[Opener]) opener() (opener Opener) { return opener }

// The linter sees no use of a generic method through an interface.
var _ = Door[struct{}].opener

// Of returns the view of a value that embeds a Door.
func Of[Public interface{ opener() Opener }, Opener interface{ Open(Public) View }, View any](value Public) View {
	var opener Opener
	return opener.Open(value)
}
