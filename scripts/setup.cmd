@echo off
rem Create or update the virtual environment, with the extra named in %1.
setlocal
for %%p in ("py -3.13" "py -3.12" "py -3.11" "python" "py") do (
    %%~p -c "import sys; sys.exit(sys.version_info < (3, 11))" >nul 2>&1 && (
        set "python=%%~p"
        goto install
    )
)
echo Subset Lab needs Python 3.11 or newer, from python.org or the Microsoft Store. 1>&2
exit /b 1

:install
%python% "%~dp0install.py" %*
