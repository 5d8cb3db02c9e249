subroutine solve(x)
  integer :: x
  x = 2 * x
end subroutine
