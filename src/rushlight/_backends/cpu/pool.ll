; The thread pool's waiting and work sharing. It runs without the interpreter's lock.
;
; The launching thread is thread 0. Each thread owns an even share of the tasks, so that it meets
; the same memory on every launch, and helps with the other shares when its own is done. A worker
; that arrives late finds the job closed, and nobody has waited for it. A launch that finds the pool
; taken by another Python thread's job runs its tasks alone, rather than wait.
;
; These layouts are repeated in threads.py. Each row of %Pool and %Share is a cache line.

; 0: stage, 1: scratch, 2: its size, 3: threads, 4: the flag that stops it, 5: tasks, 6: the pool
%Job = type {ptr, ptr, i64, i64, ptr, i64, ptr}
%Pool = type {
  i64, [7 x i64],                               ; 0: generation, which a launch advances
  i64, i64, [6 x i64],                          ; 2: whether the job is open, 3: workers in it,
                                                ; 4: first, whether the pool is taken
  %Job, ptr,                                    ; 5: the job, 6: its argument block
  ptr, ptr, ptr, [5 x i64]                      ; 7: yield(), acquire(lock, 1), release(lock)
}
%Share = type {
  i64, i64, [6 x i64],                          ; 0: next task, 1: end of the share
  i64, ptr, ptr, i64, [4 x i64]                 ; 3: is asleep, 4: its lock, 5: pool, 6: number
}

define internal ptr @share(ptr %pool, i64 %thread) #0 {
  %first = getelementptr %Pool, ptr %pool, i64 1
  %share = getelementptr %Share, ptr %first, i64 %thread
  ret ptr %share
}

define internal void @yield(ptr %pool) #0 {
  %field = getelementptr %Pool, ptr %pool, i64 0, i32 7
  %yield = load ptr, ptr %field
  call void %yield()
  ret void
}

; Runs tasks, from the thread's own share first, until none is left or the job is stopped.
define internal void @work(ptr %pool, i64 %thread) #0 {
entry:
  %job = getelementptr %Pool, ptr %pool, i64 0, i32 5
  %fields = load %Job, ptr %job
  %stage = extractvalue %Job %fields, 0
  %all_scratch = extractvalue %Job %fields, 1
  %scratch_bytes = extractvalue %Job %fields, 2
  %threads = extractvalue %Job %fields, 3
  %stop = extractvalue %Job %fields, 4
  %arguments_field = getelementptr %Pool, ptr %pool, i64 0, i32 6
  %arguments = load ptr, ptr %arguments_field
  %scratch_offset = mul i64 %scratch_bytes, %thread
  %scratch = getelementptr i8, ptr %all_scratch, i64 %scratch_offset
  %invited = icmp slt i64 %thread, %threads
  br i1 %invited, label %next_share, label %done
next_share:
  %visited = phi i64 [0, %entry], [%visited_now, %exhausted]
  %unwrapped = add i64 %thread, %visited
  %owner = urem i64 %unwrapped, %threads
  %share = call ptr @share(ptr %pool, i64 %owner)
  %end_field = getelementptr %Share, ptr %share, i64 0, i32 1
  %end = load i64, ptr %end_field
  br label %claim
claim:
  %task = atomicrmw add ptr %share, i64 1 monotonic
  %exists = icmp slt i64 %task, %end
  %stopped = load atomic i64, ptr %stop monotonic, align 8
  %goes_on = icmp eq i64 %stopped, 0
  %wanted = and i1 %exists, %goes_on
  br i1 %wanted, label %run, label %exhausted
run:
  %following = add i64 %task, 1
  call void %stage(ptr %arguments, i64 %task, i64 %following, ptr %scratch)
  br label %claim
exhausted:
  %visited_now = add i64 %visited, 1
  %more = icmp slt i64 %visited_now, %threads
  br i1 %more, label %next_share, label %done
done:
  ret void
}

; Runs a job's tasks, and returns when all that started have finished. `flag` may be null.
define void @launch(ptr %arguments, ptr %given, ptr %flag, ptr %scratch) #0 {
entry:
  %plain = load %Job, ptr %given, align 1
  %never = extractvalue %Job %plain, 4
  %is_stoppable = icmp ne ptr %flag, null
  %stop = select i1 %is_stoppable, ptr %flag, ptr %never
  %stoppable = insertvalue %Job %plain, ptr %stop, 4
  %fields = insertvalue %Job %stoppable, ptr %scratch, 1
  %stage = extractvalue %Job %fields, 0
  %threads = extractvalue %Job %fields, 3
  %tasks = extractvalue %Job %fields, 5
  %pool = extractvalue %Job %fields, 6
  %taken_field = getelementptr %Pool, ptr %pool, i64 0, i32 4, i64 0
  %is_single = icmp eq i64 %threads, 1
  br i1 %is_single, label %alone, label %take
take:
  %taken = atomicrmw xchg ptr %taken_field, i64 1 acquire
  %is_taken = icmp ne i64 %taken, 0
  br i1 %is_taken, label %alone, label %post
alone:
  %task = phi i64 [0, %entry], [0, %take], [%following, %run]
  %exists = icmp slt i64 %task, %tasks
  %stopped = load atomic i64, ptr %stop monotonic, align 8
  %goes_on = icmp eq i64 %stopped, 0
  %wanted = and i1 %exists, %goes_on
  br i1 %wanted, label %run, label %done
run:
  %following = add i64 %task, 1
  call void %stage(ptr %arguments, i64 %task, i64 %following, ptr %scratch)
  br label %alone
post:
  %job = getelementptr %Pool, ptr %pool, i64 0, i32 5
  %arguments_field = getelementptr %Pool, ptr %pool, i64 0, i32 6
  store %Job %fields, ptr %job
  store ptr %arguments, ptr %arguments_field
  br label %deal
deal:
  %thread = phi i64 [0, %post], [%dealt, %deal]
  %start = phi i64 [0, %post], [%end, %deal]
  %dealt = add i64 %thread, 1
  %scaled = mul i64 %tasks, %dealt
  %end = udiv i64 %scaled, %threads
  %share = call ptr @share(ptr %pool, i64 %thread)
  %end_field = getelementptr %Share, ptr %share, i64 0, i32 1
  store i64 %start, ptr %share
  store i64 %end, ptr %end_field
  %more = icmp slt i64 %dealt, %threads
  br i1 %more, label %deal, label %open
open:
  %is_open = getelementptr %Pool, ptr %pool, i64 0, i32 2
  %inside = getelementptr %Pool, ptr %pool, i64 0, i32 3
  store atomic i64 1, ptr %is_open seq_cst, align 8
  atomicrmw add ptr %pool, i64 1 seq_cst
  br label %check
check:
  %worker = phi i64 [1, %open], [%next_worker, %checked]
  %its_share = call ptr @share(ptr %pool, i64 %worker)
  %asleep_field = getelementptr %Share, ptr %its_share, i64 0, i32 3
  %asleep = atomicrmw xchg ptr %asleep_field, i64 0 seq_cst
  %is_asleep = icmp ne i64 %asleep, 0
  br i1 %is_asleep, label %wake, label %checked
wake:
  %lock_field = getelementptr %Share, ptr %its_share, i64 0, i32 4
  %lock = load ptr, ptr %lock_field
  %release_field = getelementptr %Pool, ptr %pool, i64 0, i32 9
  %release = load ptr, ptr %release_field
  call void %release(ptr %lock)
  br label %checked
checked:
  %next_worker = add i64 %worker, 1
  %others = icmp slt i64 %next_worker, %threads
  br i1 %others, label %check, label %help
help:
  call void @work(ptr %pool, i64 0)
  store atomic i64 0, ptr %is_open seq_cst, align 8
  br label %join
join:
  %working = load atomic i64, ptr %inside seq_cst, align 8
  %finished = icmp eq i64 %working, 0
  br i1 %finished, label %leave, label %wait
leave:
  store atomic i64 0, ptr %taken_field release, align 8
  br label %done
wait:
  call void @yield(ptr %pool)
  br label %join
done:
  ret void
}

; A worker's whole life. It yields for about a millisecond after each job, and then sleeps.
define void @serve(ptr %share) #0 {
entry:
  %asleep_field = getelementptr %Share, ptr %share, i64 0, i32 3
  %lock_field = getelementptr %Share, ptr %share, i64 0, i32 4
  %pool_field = getelementptr %Share, ptr %share, i64 0, i32 5
  %thread_field = getelementptr %Share, ptr %share, i64 0, i32 6
  %lock = load ptr, ptr %lock_field
  %pool = load ptr, ptr %pool_field
  %thread = load i64, ptr %thread_field
  %is_open = getelementptr %Pool, ptr %pool, i64 0, i32 2
  %inside = getelementptr %Pool, ptr %pool, i64 0, i32 3
  %threads_field = getelementptr %Pool, ptr %pool, i64 0, i32 5, i32 3
  br label %watch
watch:
  %seen = phi i64 [0, %entry], [%generation, %leave], [%seen, %pause], [%seen, %sleep], [%seen, %rouse]
  %idle = phi i64 [0, %entry], [%idle_next, %leave], [%idler, %pause], [0, %sleep], [0, %rouse]
  %generation = load atomic i64, ptr %pool seq_cst, align 8
  %is_new = icmp ne i64 %generation, %seen
  br i1 %is_new, label %enter, label %nothing
enter:
  atomicrmw add ptr %inside, i64 1 seq_cst
  %open = load atomic i64, ptr %is_open seq_cst, align 8
  %in_time = icmp ne i64 %open, 0
  br i1 %in_time, label %help, label %leave
help:
  call void @work(ptr %pool, i64 %thread)
  br label %leave
leave:
  atomicrmw sub ptr %inside, i64 1 seq_cst
  ; A worker that launches no longer invite goes to sleep at once.
  %threads = load atomic i64, ptr %threads_field monotonic, align 8
  %invited = icmp slt i64 %thread, %threads
  %idle_next = select i1 %invited, i64 0, i64 2000
  br label %watch
nothing:
  %patient = icmp slt i64 %idle, 2000
  br i1 %patient, label %pause, label %drowse
pause:
  call void @yield(ptr %pool)
  %idler = add i64 %idle, 1
  br label %watch
drowse:
  store atomic i64 1, ptr %asleep_field seq_cst, align 8
  %latest = load atomic i64, ptr %pool seq_cst, align 8
  %missed = icmp ne i64 %latest, %seen
  br i1 %missed, label %rouse, label %sleep
rouse:
  ; If a launch has cleared the flag, it has released the lock too, and that must be taken back.
  %was_asleep = atomicrmw xchg ptr %asleep_field, i64 0 seq_cst
  %unnoticed = icmp ne i64 %was_asleep, 0
  br i1 %unnoticed, label %watch, label %sleep
sleep:
  %acquire_field = getelementptr %Pool, ptr %pool, i64 0, i32 8
  %acquire = load ptr, ptr %acquire_field
  call i32 %acquire(ptr %lock, i32 1)
  br label %watch
}

; Every program waits for this to compile, and it has no loop that optimising would speed up.
attributes #0 = { noinline optnone }
