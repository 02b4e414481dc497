// Package sample decodes a sample into what a walk starts from.
package sample

import (
	"math"

	"github.com/perfunwind/perfunwind/frame"
	"github.com/perfunwind/perfunwind/internal/arch"
	"github.com/perfunwind/perfunwind/internal/pipeline/space"
	"github.com/perfunwind/perfunwind/perfdata"
)

// Input is a sample's record, and the state of its process when it was taken.
type Input struct {
	Record perfdata.Record
	Space  *space.Space
	Kernel *space.Kernel
	// UserChain is the user part of a call chain that the kernel deferred.
	UserChain perfdata.Words
}

// A Sample is a decoded Input. For a wait off the CPU, Period and Callchain are the wait's.
type Sample struct {
	perfdata.Sample
	Input   *Input
	Damaged bool // it could not be decoded, or is no sample
	Mode    perfdata.Mode

	KernelCPU *arch.CPU
	CPU       *arch.CPU // the task's; unknown if there are no registers
	Core      frame.Core
	Copy      frame.Stack
	HasCopy   bool   // there are user registers and a copy of the stack, however short
	Mask      uint64 // strips the signature from a return address
}

// Decode makes s the sample of an input, which must stay in place while s is in use.
func (s *Sample) Decode(in *Input, kernel *arch.CPU) {
	record := &in.Record
	s.Input = in
	s.KernelCPU = kernel
	s.Mode = record.Mode()
	s.Damaged = record.Type != perfdata.RecordSample || !record.Sample(&s.Sample)
	if s.Damaged {
		s.Sample = perfdata.Sample{Period: record.Event.Period} // its own could be anything
	} else if record.Event.IsOffCPU() {
		s.decodeWait()
	}

	task, hasRegs := s.UserCore(kernel.Arch, &s.Core)
	s.CPU = arch.Of(task)
	s.HasCopy = hasRegs && record.Event.Has(perfdata.SampleStackUser)
	s.Copy.Base = s.Core.SP
	s.Copy.Data = s.Stack
	s.Copy.WordSize = s.CPU.ABI.WordSize
	s.Copy.Full = s.StackFull
	s.Mask = math.MaxUint64
	if kernel.ABI.SignsReturns {
		s.Mask = in.Space.AddressMask
	}
}

func (s *Sample) decodeWait() {
	if wait, ok := s.OffCPU(); ok {
		s.Callchain = wait.Callchain
		s.Period = wait.Nanoseconds
		s.Mode = perfdata.User
	}
}

// Registers returns all of the sample's user registers, and their architecture.
func (s *Sample) Registers() (frame.Arch, frame.Regs) {
	var regs frame.Regs
	task := s.UserRegs(s.KernelCPU.Arch, &regs)
	return task, regs
}

// InKernel reports whether the record was written for a CPU that was running the kernel.
func (s *Sample) InKernel() bool { return s.Input.Record.Mode() == perfdata.Kernel }
