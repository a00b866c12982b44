package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"syscall"

	"github.com/spf13/pflag"
)

// inPlainWords returns an error's text, with a file's fault told without the name of the system call that met it.
func inPlainWords(err error) string {
	fault, ok := errors.AsType[*fs.PathError](err)
	if !ok {
		return err.Error()
	}
	plain := fmt.Sprintf("%s: %v", fault.Path, fault.Err)
	switch {
	case fault.Path == "":
		plain = "the file's name is empty"
	case errors.Is(fault, fs.ErrNotExist):
		plain = fault.Path + " does not exist"
	case errors.Is(fault, syscall.EISDIR):
		plain = fault.Path + " is a folder, where a file is needed"
	case errors.Is(fault, syscall.ENOTDIR):
		plain = fault.Path + ": a file is in the place of a folder"
	}
	return strings.Replace(err.Error(), fault.Error(), plain, 1)
}

// flagKinds says what a flag takes, by the name of its type.
var flagKinds = map[string]string{
	"int": "a whole number", "intSlice": "whole numbers with commas between them", "float64": "a number", "bool": "true or false",
	"duration": "a length of time such as 30s or 5m", "stringSlice": "names with commas between them",
}

// badFlag says what a flag takes, in place of which parser refused its value.
func badFlag(err error) error {
	if bad, ok := errors.AsType[*pflag.InvalidValueError](err); ok && flagKinds[bad.GetFlag().Value.Type()] != "" {
		return fmt.Errorf("--%s takes %s, not %q", bad.GetFlag().Name, flagKinds[bad.GetFlag().Value.Type()], bad.GetValue())
	}
	return err
}
