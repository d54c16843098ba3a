autocmd BufRead,BufNewFile *.kg setfiletype kg
