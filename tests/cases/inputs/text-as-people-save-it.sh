# PTX and response files with CRLF, a byte-order mark or accents link like clean ones.
# needs: llvm
cubin main.c; ptx helper.c
link main.cubin helper.ptx; want_ok; mv out expected
{ printf '\xef\xbb\xbf// café { "\n/* naïve } */\n'; cat helper.ptx; echo '.file 1 "/home/zoë/a.c"'; } | sed 's/$/\r/' >"hélper.ptx"
printf '\xef\xbb\xbfmain.cubin \\\r\n"hélper.ptx"\r\n' >arguments
link @arguments; want_ok; want_mark 5a17c0d1
link --options-file=arguments; want_ok; want_mark 5a17c0d1
iconv -t UTF-16 <(echo main.cubin) >wide
link @wide; want_failure; want_named wide UTF-16
iconv -t UTF-16 helper.ptx >wide.ptx
link main.cubin wide.ptx; want_failure; want_named wide.ptx UTF-16
printf '# the inputs\nmain.cubin\n' >commented
link @commented; want_failure; want_named "no comments"
echo @loop >loop
link @loop; want_failure; want_named "loop includes itself"
