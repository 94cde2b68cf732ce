; Runs a sequence of kernels in one call. These layouts are repeated in sequence.py.

%Patch = type {ptr, i64, i64}      ; The word to fill, which of the call's words it follows, and by how far.
%Stage = type {ptr, ptr, i64, ptr} ; The function, its arguments, its tasks and its scratch memory.

; A stage with no function is a guard. Its arguments are the addresses of two bools. If the first is
; true, it sets the second and ends the call.

; The call's words are the table's address, and then those of the buffers that differ between calls.
; The table has the counts of patches and of stages, then the patches, then the stages.
define void @sequence(ptr %words) {
entry:
  %table = load ptr, ptr %words
  %patches = load i64, ptr %table
  %stages_field = getelementptr i64, ptr %table, i64 1
  %stages = load i64, ptr %stages_field
  %first_patch = getelementptr i64, ptr %table, i64 2
  %first_stage = getelementptr %Patch, ptr %first_patch, i64 %patches
  br label %more_patches
more_patches:
  %patched = phi i64 [0, %entry], [%next_patch, %patch]
  %has_patch = icmp slt i64 %patched, %patches
  br i1 %has_patch, label %patch, label %run
patch:
  %patch_place = getelementptr %Patch, ptr %first_patch, i64 %patched
  %fields = load %Patch, ptr %patch_place
  %word = extractvalue %Patch %fields, 0
  %number = extractvalue %Patch %fields, 1
  %offset = extractvalue %Patch %fields, 2
  %base_place = getelementptr i64, ptr %words, i64 %number
  %base = load i64, ptr %base_place
  %address = add i64 %base, %offset
  store i64 %address, ptr %word
  %next_patch = add i64 %patched, 1
  br label %more_patches
run:
  %ran = phi i64 [0, %more_patches], [%next_stage, %next]
  %stage_place = getelementptr %Stage, ptr %first_stage, i64 %ran
  %stage = load %Stage, ptr %stage_place
  %function = extractvalue %Stage %stage, 0
  %arguments = extractvalue %Stage %stage, 1
  %tasks = extractvalue %Stage %stage, 2
  %scratch = extractvalue %Stage %stage, 3
  %is_guard = icmp eq ptr %function, null
  br i1 %is_guard, label %guard, label %kernel
guard:
  %flag_place = load ptr, ptr %arguments
  %flag = load i8, ptr %flag_place
  %has_failed = icmp ne i8 %flag, 0
  br i1 %has_failed, label %stop, label %next
stop:
  %verdict_field = getelementptr ptr, ptr %arguments, i64 1
  %verdict = load ptr, ptr %verdict_field
  store i8 1, ptr %verdict
  ret void
kernel:
  call void %function(ptr %arguments, i64 0, i64 %tasks, ptr %scratch)
  br label %next
next:
  %next_stage = add i64 %ran, 1
  %has_stage = icmp slt i64 %next_stage, %stages
  br i1 %has_stage, label %run, label %done
done:
  ret void
}
