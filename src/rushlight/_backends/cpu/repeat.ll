; Calls a function many times, with pointers that each move on by a step of their own.
;
; The argument holds 8-byte words: the function, the count, 16 pointers, and their steps in bytes.
; A function with fewer parameters ignores the rest.

define void @repeat(ptr %words) nounwind {
entry:
  %function = load ptr, ptr %words
  %count.at = getelementptr i64, ptr %words, i64 1
  %firsts.at = getelementptr i64, ptr %words, i64 2
  %steps.at = getelementptr i64, ptr %words, i64 18
  %count = load i64, ptr %count.at
  %firsts = load <16 x ptr>, ptr %firsts.at, align 1
  %steps = load <16 x i64>, ptr %steps.at, align 1
  br label %test
test:
  %done = phi i64 [0, %entry], [%next, %call]
  %all = phi <16 x ptr> [%firsts, %entry], [%moved, %call]
  %more = icmp slt i64 %done, %count
  br i1 %more, label %call, label %end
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
end:
  ret void
}
