; Calls a function many times, with pointers that each move on by a step of their own.
;
; The argument holds 8-byte words: the function, the count, 16 pointers, and their steps in bytes.
; A function with fewer parameters ignores the rest. Then come two functions that get and set its
; library's thread count, which is 1 during the calls, or else two zeros.

define void @repeat(ptr %words) nounwind {
entry:
  %function = load ptr, ptr %words
  %count.at = getelementptr i64, ptr %words, i64 1
  %firsts.at = getelementptr i64, ptr %words, i64 2
  %steps.at = getelementptr i64, ptr %words, i64 18
  %count = load i64, ptr %count.at
  %firsts = load <16 x ptr>, ptr %firsts.at, align 1
  %steps = load <16 x i64>, ptr %steps.at, align 1
  %get.at = getelementptr i64, ptr %words, i64 34
  %set.at = getelementptr i64, ptr %words, i64 35
  %get = load ptr, ptr %get.at
  %set = load ptr, ptr %set.at
  %can.ask = icmp ne ptr %get, null
  br i1 %can.ask, label %ask, label %start
ask:
  %asked = call i32 %get()
  %is.many = icmp sgt i32 %asked, 1
  br i1 %is.many, label %lower, label %start
lower:
  call void %set(i32 1)
  br label %start
start:
  %threads = phi i32 [0, %entry], [0, %ask], [%asked, %lower]
  br label %test
test:
  %done = phi i64 [0, %start], [%next, %call]
  %all = phi <16 x ptr> [%firsts, %start], [%moved, %call]
  %more = icmp slt i64 %done, %count
  br i1 %more, label %call, label %finish
call:
  %p0 = extractelement <16 x ptr> %all, i32 0
  %p1 = extractelement <16 x ptr> %all, i32 1
  %p2 = extractelement <16 x ptr> %all, i32 2
  %p3 = extractelement <16 x ptr> %all, i32 3
  %p4 = extractelement <16 x ptr> %all, i32 4
  %p5 = extractelement <16 x ptr> %all, i32 5
  %p6 = extractelement <16 x ptr> %all, i32 6
  %p7 = extractelement <16 x ptr> %all, i32 7
  %p8 = extractelement <16 x ptr> %all, i32 8
  %p9 = extractelement <16 x ptr> %all, i32 9
  %p10 = extractelement <16 x ptr> %all, i32 10
  %p11 = extractelement <16 x ptr> %all, i32 11
  %p12 = extractelement <16 x ptr> %all, i32 12
  %p13 = extractelement <16 x ptr> %all, i32 13
  %p14 = extractelement <16 x ptr> %all, i32 14
  %p15 = extractelement <16 x ptr> %all, i32 15
  call void %function(
    ptr %p0, ptr %p1, ptr %p2, ptr %p3, ptr %p4, ptr %p5, ptr %p6, ptr %p7,
    ptr %p8, ptr %p9, ptr %p10, ptr %p11, ptr %p12, ptr %p13, ptr %p14, ptr %p15)
  %moved = getelementptr i8, <16 x ptr> %all, <16 x i64> %steps
  %next = add i64 %done, 1
  br label %test
finish:
  %was.lowered = icmp ne i32 %threads, 0
  br i1 %was.lowered, label %compare, label %end
compare:
  %current = call i32 %get() ; Another thread may have put back a larger count.
  %is.lower = icmp slt i32 %current, %threads
  br i1 %is.lower, label %restore, label %end
restore:
  call void %set(i32 %threads)
  br label %end
end:
  ret void
}
