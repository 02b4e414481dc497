package advice

// stitchHelps reports whether a fair share of the cut stacks end in a call that other stacks show with its caller.
func stitchHelps(c *Conversion) bool {
	table := c.Profile.Stacks
	hasCaller := make([]bool, c.Sites.Len())
	for i := range table.Len() {
		frames := table.Frames(table.At(i))
		for _, site := range frames[:max(len(frames)-1, 0)] {
			hasCaller[site] = true
		}
	}
	var cut, helped int64
	for i := range table.Len() {
		stack := table.At(i)
		if frames := table.Frames(stack); stack.End.RanOut() && len(frames) > 0 {
			cut += stack.Count
			if hasCaller[frames[len(frames)-1]] {
				helped += stack.Count
			}
		}
	}
	return 4*helped > cut
}
