// Package claude speaks the Messages API for toolcrib, as bytes and with no
// network code. Package agent runs the loop on it, and so can a loop of your own.
//
// [Render] turns tools into a request's tools array, [Fit] turns a result into a
// tool_result block, and an [Assembler] turns a stream into a [Reply]. [Check]
// says why the API would refuse a request from any client, and [Repair] mends it.
package claude
