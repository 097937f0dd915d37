// Package kstatus holds the test that compares package health with kstatus. It
// needs no server, and is in this module to keep kstatus out of the library's.
package kstatus
