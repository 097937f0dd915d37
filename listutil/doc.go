// Package listutil turns manifests into Kubernetes objects, and back:
//
//	objs, err := listutil.Read(file)
//	items, err := listutil.Flatten(list)
//
// [Read] returns every object of a stream, and a [Decoder] returns them one at
// a time, with their positions. [Flatten] expands lists that are already in
// memory. [Write] produces YAML that reads back to the same values.
//
// # Formats
//
// Input is YAML, JSON, or both in one stream: documents separated by "---",
// JSON values one after another, or an array of objects. It is UTF-8, or UTF-16
// with a byte order mark, and may have any line ends. Scalars mean what they
// mean to kubectl: yes is true, 0755 is 493 and a date is a string. Whole
// numbers are int64, and stay exact.
//
// # Lists
//
// An object is a list when its kind is List. It is also one when its kind ends
// in List, it has no field besides apiVersion, kind, metadata and items, and it
// either has no name, or has one or more items that are all maps with metadata.
// So a ConfigMapList is expanded, and a custom resource of kind AllowList is not.
//
// Lists are expanded recursively and in order, and their own metadata is
// dropped. Items of a typed list inherit a missing apiVersion and kind.
//
// # Errors
//
// What other readers drop or alter is an [Error] here: a repeated key, content
// after the end of a document, invalid UTF-8, an integer that would be rounded.
// An error gives a position and may name a key, but never quotes a value, which
// could be a Secret's. [DecoderOptions] states the limits on input.
package listutil
