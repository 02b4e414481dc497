package record

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// grace is how long a program that is ending is waited for before its code is named: a runtime may write its map last.
const grace = 400 * time.Millisecond

// A Session is a recording under way.
type Session struct {
	opts     Options
	program  *program // nil without a command
	perfPath string
	perf     *perf
	flusher  *flusher
	stream   *spool

	opening string // what perf had said when it was ready
	stops   chan os.Signal
	ended   chan struct{} // perf is done, and the fields below are set

	failure  error // why perf ended early
	cutShort bool  // the recording was ended before the program ended
	timeIsUp bool  // by Duration
}

// New finds the program, the processes and perf. It starts nothing.
func New(opts Options) (*Session, error) {
	s := &Session{opts: opts, stops: make(chan os.Signal, 1), ended: make(chan struct{})}
	var err error
	if len(opts.Command) > 0 {
		s.program, err = findProgram(opts.Command)
		if err != nil {
			return nil, err
		}
		if !opts.attaches() && s.program.changesUser() {
			return nil, fmt.Errorf("%s runs as another user, whom you may not record; put sudo first: sudo perfunwind record COMMAND", opts.Command[0])
		}
	}
	for _, pid := range opts.PIDs {
		if errors.Is(unix.Kill(pid, 0), unix.ESRCH) {
			return nil, fmt.Errorf("there is no process %d; find the one you mean with pgrep -a NAME", pid)
		}
	}
	s.perfPath, err = exec.LookPath("perf")
	if err != nil {
		return nil, errors.New("perf is not on the PATH; " + installPerf)
	}
	return s, nil
}

// Start attaches perf, calls announce with each line that the user should know of it, and lets the program run.
func (s *Session) Start(announce func(string)) error {
	start := s.startHeld
	if s.opts.attaches() {
		start = s.startBeside
	}
	if err := start(announce); err != nil {
		return err
	}
	if s.program != nil {
		go s.program.wait()
	}
	s.flusher.begin()
	go s.supervise()
	return nil
}

// startHeld records the command.
func (s *Session) startHeld(announce func(string)) error {
	runtime.LockOSThread() // a tracer is a thread
	defer runtime.UnlockOSThread()
	if err := s.program.hold(); err != nil {
		return err
	}
	if err := s.attach([]int{s.program.cmd.Process.Pid}, announce); err != nil {
		s.program.discard()
		return err
	}
	if err := s.program.release(); err != nil {
		s.closePerf()
		s.program.discard()
		return fmt.Errorf("%s ended before it could be recorded: %w", s.opts.Command[0], err)
	}
	return nil
}

// startBeside records other processes, and then starts the command if there is one.
func (s *Session) startBeside(announce func(string)) error {
	if err := s.attach(s.opts.PIDs, announce); err != nil || s.program == nil {
		return err
	}
	err := s.program.start()
	if err != nil {
		s.closePerf()
	}
	return err
}

// attach starts perf, and asks for less until the kernel agrees.
func (s *Session) attach(pids []int, announce func(string)) error {
	m := thisMachine()
	p := newPlan(&s.opts, m)
	for {
		ready, err := s.launch(s.opts.perfArgs(p, pids))
		switch {
		case err != nil:
			return fmt.Errorf("cannot run %s: %w", s.perfPath, err)
		case ready:
			return s.report(p, m, announce)
		case lacksLockedMemory(s.opening) && p.buffer > leastBuffer: // other recordings share the limit, and a container's root has one
			m.lockable = int64(p.buffer / 2 * m.cpus)
			smaller := newPlan(&s.opts, m)
			smaller.concessions = p.concessions
			p = smaller
		case lacksBuildIDs(s.opening) && !p.noBuildIDs:
			p.noBuildIDs = true
		case lacksPermission(s.opening) && !p.noKernelChains:
			p.noKernelChains = true
		default:
			return explain(cmp.Or(s.opening, "("+s.perf.cmd.ProcessState.String()+")"), &s.opts, sysctl("paranoid"), os.Geteuid() == 0)
		}
	}
}

// launch reports whether perf got as far as recording. It answers its first command only then.
func (s *Session) launch(args []string) (ready bool, err error) {
	s.perf, err = startPerf(s.perfPath, args)
	if err != nil {
		return false, err
	}
	s.flusher = &flusher{perf: s.perf}
	s.stream = newSpool(s.flusher)
	ready = s.ask("ping")
	s.opening = s.perf.said()
	if !ready {
		s.closePerf()
	}
	return ready, nil
}

// ask sends a command before the conversion has begun, and reports whether perf is at work.
// On a large system it may have no answer until some of its output is read.
func (s *Session) ask(command string) bool {
	s.perf.tell(command)
	for !s.perf.answered() && !s.stream.hasFilled() {
		select {
		case <-s.perf.exited:
			return false
		case <-time.After(time.Millisecond):
		}
	}
	return true
}

// report says what is recorded. perf is asked, since it silently takes other events where it cannot have those it was given.
func (s *Session) report(p plan, m machine, announce func(string)) error {
	s.ask("evlist") // if it has gone, supervise says so
	listed := s.perf.said()
	events := slices.DeleteFunc(strings.Fields(strings.TrimPrefix(listed, s.opening)), func(e string) bool { return strings.HasPrefix(e, "dummy") })
	s.opening = listed
	if len(events) == 0 {
		events = s.opts.events()
	}
	given := strings.Join(s.opts.events(), ",")
	userOnly := !strings.Contains(given, ":u") && slices.ContainsFunc(events, isUserOnly)
	if userOnly && s.opts.OffCPU { // switches happen in the kernel, so none would be sampled
		s.closePerf()
		return forbidden(&s.opts, sysctl("paranoid"), os.Geteuid() == 0)
	}
	announce("recording " + p.describe(events, m.cpus))
	if !strings.Contains(given, "-clock") && strings.Contains(events[0], "-clock") {
		announce("this machine has no hardware counters, so the clock stands in for " + given + "; a virtual machine needs its PMU turned on")
	}
	if userOnly {
		announce("time in the kernel is left out; for that too, use sudo, or: sudo sysctl kernel.perf_event_paranoid=1")
	}
	return nil
}

func isUserOnly(event string) bool {
	at := strings.LastIndexAny(event, ":/")
	return at >= 0 && !anyTracepoint([]string{event}) && strings.Contains(event[at:], "u")
}

// supervise waits for whatever ends the recording, and ends it.
func (s *Session) supervise() {
	defer close(s.ended)
	var (
		timeUp <-chan time.Time
		exited <-chan struct{}
	)
	if s.opts.Duration > 0 {
		timeUp = time.After(s.opts.Duration)
	}
	if s.program != nil {
		exited = s.program.exited
	}
	select {
	case <-exited:
	case <-s.perf.exited: // which is in order if all that it recorded has ended
		if state := s.perf.cmd.ProcessState; !state.Success() {
			s.failure = s.died(state)
		}
		return
	case <-timeUp:
		s.timeIsUp = true
		s.windDown(syscall.SIGTERM)
	case signal := <-s.stops:
		s.windDown(signal)
	}
	s.perf.signal(syscall.SIGINT)
	<-s.perf.exited
	state := s.perf.cmd.ProcessState
	if status, _ := state.Sys().(syscall.WaitStatus); !state.Success() && status.Signal() != syscall.SIGINT {
		s.failure = s.died(state)
	}
}

func (s *Session) died(state *os.ProcessState) error {
	said := quote(strings.TrimPrefix(s.perf.said(), s.opening))
	return fmt.Errorf("perf ended early (%v), so the rest of the run is missing; see dmesg if you did not end it, and record again%s", state, said)
}

// windDown stops sampling, and gives the program a moment to end.
func (s *Session) windDown(signal os.Signal) {
	if s.program == nil {
		return
	}
	s.cutShort = true
	if !s.opts.OffCPU { // where the program's waking is what tells how long its last wait was
		s.perf.tell("disable")
	}
	if signal != os.Interrupt { // which the terminal has sent to the program too
		s.program.signal(signal)
	}
	select {
	case <-s.program.exited:
	case <-time.After(grace):
	}
}

// Stream returns the recording, in perf's pipe format. It ends when the recording does.
func (s *Session) Stream() io.Reader { return s.stream }

// Stop ends the recording because of a signal. It returns at once.
func (s *Session) Stop(signal os.Signal) {
	select {
	case s.stops <- signal:
	default:
	}
}

// Abort is for a caller that is about to die. It asks the program to end; perf goes with the caller.
func (s *Session) Abort() {
	if s.program != nil {
		s.program.signal(syscall.SIGTERM)
	}
}

// Close takes perf away, and returns an error if it had failed. The program goes on.
func (s *Session) Close() error {
	whole := s.stream.isDrained()
	if whole {
		<-s.ended
	}
	s.closePerf()
	<-s.ended
	if !whole { // the reader gave up, and has the reason
		return nil
	}
	return s.failure
}

func (s *Session) closePerf() {
	s.stream.close()
	s.perf.close()
}

// Wait waits for the program after Close, and returns how it ended: nil if there is none, or if it was ended because
// the time was up. As under perf, one that outlasts an interrupt gets SIGTERM. waiting is called if that takes long.
func (s *Session) Wait(waiting func()) *os.ProcessState {
	const patience = 2 * time.Second
	if s.program == nil {
		return nil
	}
	for slow := time.After(patience); !isClosed(s.program.exited); {
		select {
		case <-s.program.exited:
		case signal := <-s.stops:
			if signal != os.Interrupt {
				s.program.signal(signal)
			}
		case <-slow:
			waiting()
			if s.cutShort {
				s.program.signal(syscall.SIGTERM)
			}
		}
	}
	state := s.program.cmd.ProcessState
	if status, _ := state.Sys().(syscall.WaitStatus); s.timeIsUp && status.Signal() == syscall.SIGTERM {
		return nil
	}
	return state
}
