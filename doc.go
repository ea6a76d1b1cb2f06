// Package toolcrib defines tools once and runs every call to them through one
// guarded path.
//
// Make tools with [Func] or [Raw], or take them from any [Source], and put them
// in a [Crib] with [New]. Package agent offers a Crib to Claude and package
// mcpserver serves it over MCP. Both end in [Crib.Dispatch]:
//
//	find the tool -> repair and validate the input -> policy -> approval -> claim
//	  -> run (deadline, concurrency limit, panic caught) -> mask and cap -> record
//
// A failure is a [Result] that tells the model what to do next, and so is a
// pause for approval, which [Crib.Decide] ends. A call that is not a read runs
// at most once. With a durable [Store] all of that holds across crashes and
// processes; the default store is in memory.
package toolcrib
