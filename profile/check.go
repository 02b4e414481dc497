package profile

// Check returns the error that Convert would return for the options themselves, before there is a recording to lose.
func (o Options) Check() error {
	_, err := o.settings()
	return err
}
