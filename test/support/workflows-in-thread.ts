import { globalHandlers } from '@temporalio/worker/lib/workflow/vm-shared';

// A thread for its workflows is most of what a test's worker costs, since each loads Temporal's SDK anew. In debug mode
// the same sandbox runs in this thread. The commands that tests start, and the chaos runs, keep their own threads.
process.env.TEMPORAL_DEBUG = 'true';
// These would trace every promise of the test process, for call stacks that our workflows do not keep.
globalHandlers.install = () => {};
