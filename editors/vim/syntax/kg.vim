" Syntax highlighting for kgenc kernels.
if exists("b:current_syntax")
  finish
endif

syntax keyword kgType bool i8 i16 i32 i64 u8 u16 u32 u64 f16 bf16 f32 f64 int float double index auto void
syntax keyword kgControl foreach for while do if else break continue return require precise
syntax keyword kgDeclaration import param const kernel temp in out inout
syntax keyword kgAttribute soa aosoa view border reduce unique unchecked
syntax keyword kgConstant true false pi inf nan
syntax keyword kgBuiltin sum min max any all argmin argmax fold abs clamp rsqrt floordiv mod
syntax keyword kgBuiltin isnan isinf isfinite popcount clz bitcast saturate lowest highest epsilon sizeof round_shift
syntax match kgType "\v(<param\s+)@<=(type|function)>"
syntax match kgNumber "\v(<\d|\.@<!\.\d)([eEpP][-+]\d|\w|\.\.@!)*"
syntax match kgPath '\v(<import\s*)@<=("[^"]*"|\<[^>]*\>)'
syntax match kgComment "//.*" contains=@Spell
syntax match kgDocComment "///.*" contains=@Spell
syntax region kgComment start="/\*" end="\*/" contains=@Spell

highlight default link kgType Type
highlight default link kgControl Statement
highlight default link kgDeclaration StorageClass
highlight default link kgAttribute Special
highlight default link kgConstant Constant
highlight default link kgBuiltin Function
highlight default link kgNumber Number
highlight default link kgPath String
highlight default link kgComment Comment
highlight default link kgDocComment SpecialComment

let b:current_syntax = "kg"
