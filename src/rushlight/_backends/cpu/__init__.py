"""The CPU back end: LLVM code generation, a thread pool and a buffer pool."""
