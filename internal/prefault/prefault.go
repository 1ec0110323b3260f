// Package prefault has an idle core map the start of the heap, while the first
// initialises the libraries. Otherwise each of its pages is a fault on that core.
//
// Go initialises a package once its imports are, so this one imports next to nothing.
package prefault
