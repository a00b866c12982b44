package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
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

// rootCause returns the innermost error, which is the system's own.
func rootCause(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}

// nameArguments has each command that names its arguments say which it takes, where cobra would only count them.
func nameArguments(cmd *cobra.Command) {
	if _, names, named := strings.Cut(cmd.Use, " "); named && cmd.Args != nil {
		check := cmd.Args
		cmd.Args = func(cmd *cobra.Command, args []string) error {
			if check(cmd, args) != nil {
				return fmt.Errorf("%s takes %s, and was given %s; see %[1]s --help",
					cmd.CommandPath(), names, cmp.Or(strings.Join(args, " "), "nothing"))
			}
			return nil
		}
	}
	for _, below := range cmd.Commands() {
		nameArguments(below)
	}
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
